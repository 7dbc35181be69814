"""Storage of documents, extraction results and corrections in SQLite or PostgreSQL."""
