"""The database schema. `records` and `items` also get columns for each field, which `field_columns` manages.

There are no foreign keys: PostgreSQL would check them one row at a time, and the rows of a document are always
written in one transaction.
"""

from collections.abc import Collection

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text
from sqlalchemy.dialects.postgresql import JSONB

#: The latest revision under migrations/, so that opening an up-to-date database does not import Alembic.
REVISION = "0007"
#: The name of Alembic's version table. It differs from the default, which the user's own migrations may use.
VERSION_TABLE = "hmmie_version"
#: The tables that revision 0001 did not have. If the user has a table of such a name, hmmie's gets the suffix.
RENAMABLE_TABLES = ("corrected_texts", "runs", "failures")
ALTERNATIVE_NAME_SUFFIX = "_hmmie"

#: In SQLite, only a primary key that is declared INTEGER is an alias of the rowid.
DOCUMENT_ID_TYPE = BigInteger().with_variant(Integer(), "sqlite")
#: Text with bytewise collation, so that the paths under one directory are one index range.
KEY_TYPE = Text().with_variant(Text(collation="C"), "postgresql")
JSON_TYPE = JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql")


class DatabaseTables:
    """The SQLAlchemy definitions of hmmie's tables.

    Attributes:
        prefix: The start of every table and index name.
        metadata: The collection of all the tables below.
        documents: One row per input document.
        extractors: One row per named extractor, with the id and the file of its current model.
        models: One row per model that has been registered, with its file.
        fields: One row per field of an extractor, with the name of its column.
        extractions: One row per document and extractor, with the model that processed it and its categories.
        spans: One row per predicted mention.
        records: One row per document, derived from `spans` and `corrections`.
        items: One row per line item, derived from `spans` and `corrections`.
        corrections: One row per mention that a reviewer has set. A row with NULL offsets has a typed `value`, or
            means "no value".
        files: The signature of each file that a model has processed completely.
        corrected_texts: One row per text that had corrections when its document was deleted or replaced.
        runs: One row per extraction run.
        failures: One row per run and file or record that it could not read.
    """

    def __init__(self, prefix: str = "", renamed_tables: Collection[str] = ()) -> None:
        """Define the tables, with `prefix` at the start of each name and the suffix after `renamed_tables`."""
        self.prefix = prefix
        self.metadata = MetaData()
        self.documents = Table(
            f"{prefix}documents",
            self.metadata,
            Column("id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
            Column("source", KEY_TYPE, nullable=False),
            Column("name", KEY_TYPE, nullable=False),
            Column("text_hash", KEY_TYPE, nullable=False),
            Column("content_hash", KEY_TYPE, nullable=False),
            Column("timestamp", Text),
            Column("metadata", JSON_TYPE),
            Column("stored_at", Text, nullable=False),
            Column("text", Text, nullable=False),
            Column("layout", LargeBinary),
            Index(f"{prefix}documents_by_name", "source", "name", "content_hash", unique=True),
            Index(f"{prefix}documents_by_text", "text_hash"),
        )
        self.extractors = Table(
            f"{prefix}extractors",
            self.metadata,
            Column("id", Integer, primary_key=True),
            Column("name", Text, nullable=False, unique=True),
            Column("model_id", Integer),
            Column("model_file", LargeBinary),
            Column("view_prefix", Text),
        )
        self.models = Table(
            f"{prefix}models",
            self.metadata,
            Column("id", Integer, primary_key=True),
            Column("extractor_id", Integer, nullable=False),
            Column("fingerprint", Text, nullable=False),
            Column("labels", JSON_TYPE, nullable=False),
            Column("created_at", Text, nullable=False),
            Column("path", Text),
            Column("document_count", Integer),
            Column("is_retrained", Boolean),
            Column("model_file", LargeBinary),
        )
        self.fields = Table(
            f"{prefix}fields",
            self.metadata,
            Column("id", Integer, primary_key=True),
            Column("extractor_id", Integer, nullable=False),
            Column("label", Text, nullable=False),
            Column("kind", Text, nullable=False),
            Column("column_name", Text, nullable=False, unique=True),
            Column("settings", JSON_TYPE, nullable=False),
        )
        self.extractions = Table(
            f"{prefix}extractions",
            self.metadata,
            Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
            Column("extractor_id", Integer, primary_key=True, autoincrement=False),
            Column("model_id", Integer, nullable=False),
            Column("doubt", Double, nullable=False),
            Column("needs_review", Boolean, nullable=False),
            Column("missed", JSON_TYPE, nullable=False),
            Column("normalized", Text),
            Column("categories", JSON_TYPE),
            Column("is_unfamiliar", Boolean),
            sqlite_with_rowid=False,
        )
        self.spans = Table(
            f"{prefix}spans",
            self.metadata,
            Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
            Column("model_id", Integer, primary_key=True, autoincrement=False),
            Column("start_offset", Integer, primary_key=True, autoincrement=False),
            Column("end_offset", Integer, nullable=False),
            Column("label", Text, primary_key=True),
            Column("text", Text, nullable=False),
            Column("value", Text),
            Column("confidence", Double, nullable=False),
            Column("reason", Text),
            Column("normalized", Text),
            Column("page", Integer),
            Column("box_left", Double),
            Column("box_top", Double),
            Column("box_right", Double),
            Column("box_bottom", Double),
            sqlite_with_rowid=False,
        )
        self.records = Table(
            f"{prefix}records",
            self.metadata,
            Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
            Column("model_id", Integer),
            Column("doubt", Double, nullable=False),
            Column("needs_review", Boolean, nullable=False),
            Index(f"{prefix}records_by_doubt", "doubt", "document_id"),
        )
        self.items = Table(
            f"{prefix}items",
            self.metadata,
            Column("document_id", DOCUMENT_ID_TYPE, primary_key=True, autoincrement=False),
            Column("extractor_id", Integer, primary_key=True, autoincrement=False),
            Column("ordinal", Integer, primary_key=True, autoincrement=False),
            Column("model_id", Integer),
            Column("confidence", Double, nullable=False),
            sqlite_with_rowid=False,
        )
        self.corrections = Table(
            f"{prefix}corrections",
            self.metadata,
            Column("id", Integer, primary_key=True),
            Column("document_id", DOCUMENT_ID_TYPE, nullable=False),
            Column("text_hash", KEY_TYPE, nullable=False),
            Column("label", Text, nullable=False),
            Column("start_offset", Integer),
            Column("end_offset", Integer),
            Column("text", Text),
            Column("created_at", Text, nullable=False),
            Column("value", Text),
            Column("item_ordinal", Integer),
            Index(f"{prefix}corrections_by_text", "text_hash", "label"),
            Index(f"{prefix}corrections_by_document", "document_id"),
        )
        self.files = Table(
            f"{prefix}files",
            self.metadata,
            Column("source", KEY_TYPE, primary_key=True, autoincrement=False),
            Column("model_id", Integer, primary_key=True, autoincrement=False),
            Column("stamp", Text, nullable=False),
            Column("documents", BigInteger, nullable=False),
            Column("is_pruned", Boolean),
            sqlite_with_rowid=False,
        )
        names = {name: prefix + name for name in RENAMABLE_TABLES}
        for name in renamed_tables:
            names[name] += ALTERNATIVE_NAME_SUFFIX
        self.corrected_texts = Table(
            names["corrected_texts"],
            self.metadata,
            Column("text_hash", KEY_TYPE, primary_key=True),
            Column("source", KEY_TYPE, nullable=False),
            Column("name", KEY_TYPE, nullable=False),
            Column("timestamp", Text),
            Column("text", Text, nullable=False),
            Column("layout", LargeBinary),
        )
        self.runs = Table(
            names["runs"],
            self.metadata,
            Column("id", Integer, primary_key=True),
            Column("extractor_id", Integer, nullable=False),
            Column("model_id", Integer),
            Column("started_at", Text, nullable=False),
            Column("finished_at", Text),
            Column("status", Text, nullable=False),
            Column("inputs", JSON_TYPE, nullable=False),
            Column("counts", JSON_TYPE),
            Column("drift", JSON_TYPE),
            Column("error", Text),
        )
        self.failures = Table(
            names["failures"],
            self.metadata,
            Column("id", Integer, primary_key=True),
            Column("run_id", Integer, nullable=False),
            Column("source", KEY_TYPE, nullable=False),
            Column("content_hash", Text),
            Column("message", Text, nullable=False),
            Column("is_known", Boolean, nullable=False),
            Index(f"{names['failures']}_by_source", "source", "run_id"),
        )
