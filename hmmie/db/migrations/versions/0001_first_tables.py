"""Create the initial tables. The effect of a released revision never changes, so it imports nothing from hmmie."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0001"
down_revision = None

DOCUMENT_ID_TYPE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
KEY_TYPE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
JSON_TYPE = sa.JSON().with_variant(JSONB(), "postgresql")


def upgrade(prefix: str) -> None:
    """Create all tables and indexes, with `prefix` at the start of each name."""
    _create_document_tables(prefix)
    _create_catalog_tables(prefix)
    _create_result_tables(prefix)


def _create_document_tables(prefix: str) -> None:
    """Create `documents`, `corrections` and `files`."""
    op.create_table(
        f"{prefix}documents",
        sa.Column("id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
        sa.Column("source", KEY_TYPE, nullable=False),
        sa.Column("name", KEY_TYPE, nullable=False),
        sa.Column("text_hash", KEY_TYPE, nullable=False),
        sa.Column("content_hash", KEY_TYPE, nullable=False),
        sa.Column("timestamp", sa.Text),
        sa.Column("metadata", JSON_TYPE),
        sa.Column("stored_at", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_index(f"{prefix}documents_by_name", f"{prefix}documents", ["source", "name", "content_hash"], unique=True)
    op.create_index(f"{prefix}documents_by_text", f"{prefix}documents", ["text_hash"])
    op.create_table(
        f"{prefix}corrections",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("document_id", DOCUMENT_ID_TYPE, nullable=False),
        sa.Column("text_hash", KEY_TYPE, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("start_offset", sa.Integer),
        sa.Column("end_offset", sa.Integer),
        sa.Column("text", sa.Text),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    op.create_index(f"{prefix}corrections_by_text", f"{prefix}corrections", ["text_hash", "label"])
    op.create_index(f"{prefix}corrections_by_document", f"{prefix}corrections", ["document_id"])
    op.create_table(
        f"{prefix}files",
        sa.Column("source", KEY_TYPE, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("stamp", sa.Text, nullable=False),
        sa.Column("documents", sa.BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )


def _create_catalog_tables(prefix: str) -> None:
    """Create `extractors`, `models` and `fields`."""
    op.create_table(
        f"{prefix}extractors",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.Text, nullable=False, unique=True),
        sa.Column("model_id", sa.Integer),
        sa.Column("model_file", sa.LargeBinary),
    )
    op.create_table(
        f"{prefix}models",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("extractor_id", sa.Integer, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("labels", JSON_TYPE, nullable=False),
        sa.Column("created_at", sa.Text, nullable=False),
    )
    op.create_table(
        f"{prefix}fields",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("extractor_id", sa.Integer, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("column_name", sa.Text, nullable=False, unique=True),
        sa.Column("settings", JSON_TYPE, nullable=False),
    )


def _create_result_tables(prefix: str) -> None:
    """Create `extractions`, `spans`, `records` and `items`."""
    op.create_table(
        f"{prefix}extractions",
        sa.Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
        sa.Column("extractor_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.Integer, nullable=False),
        sa.Column("doubt", sa.Double, nullable=False),
        sa.Column("needs_review", sa.Boolean, nullable=False),
        sa.Column("missed", JSON_TYPE, nullable=False),
        sa.Column("normalized", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        f"{prefix}spans",
        sa.Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("start_offset", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("end_offset", sa.Integer, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("value", sa.Text),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("normalized", sa.Text),
        sqlite_with_rowid=False,
    )
    op.create_table(
        f"{prefix}records",
        sa.Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.Integer),
        sa.Column("doubt", sa.Double, nullable=False),
        sa.Column("needs_review", sa.Boolean, nullable=False),
    )
    op.create_index(f"{prefix}records_by_doubt", f"{prefix}records", ["doubt", "document_id"])
    op.create_table(
        f"{prefix}items",
        sa.Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
        sa.Column("extractor_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("ordinal", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("model_id", sa.Integer),
        sa.Column("confidence", sa.Double, nullable=False),
        sqlite_with_rowid=False,
    )
