"""Keep every model file and the corrected texts of deleted documents, and record runs and their failures."""

import io
import json
import zipfile
import zlib

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0003"
down_revision = "0002"

KEY_TYPE = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
JSON_TYPE = sa.JSON().with_variant(JSONB(), "postgresql")


def upgrade(prefix: str) -> None:
    """Extend `extractors`, `models` and `files`, and create `corrected_texts`, `runs` and `failures`."""
    op.add_column(f"{prefix}extractors", sa.Column("view_prefix", sa.Text))
    op.add_column(f"{prefix}files", sa.Column("is_pruned", sa.Boolean))
    op.add_column(f"{prefix}models", sa.Column("path", sa.Text))
    op.add_column(f"{prefix}models", sa.Column("document_count", sa.Integer))
    op.add_column(f"{prefix}models", sa.Column("is_retrained", sa.Boolean))
    op.add_column(f"{prefix}models", sa.Column("model_file", sa.LargeBinary))
    _copy_current_models(prefix)
    _create_tables(prefix)


def _copy_current_models(prefix: str) -> None:
    """Copy the file of each extractor's current model to its row of `models`. Earlier files were not kept."""
    connection = op.get_bind()
    metadata = sa.MetaData()
    extractors = sa.Table(f"{prefix}extractors", metadata, autoload_with=connection)
    models = sa.Table(f"{prefix}models", metadata, autoload_with=connection)
    corrections = sa.Table(f"{prefix}corrections", metadata, autoload_with=connection)
    for extractor in connection.execute(sa.select(extractors).where(extractors.c.model_file.is_not(None))).all():
        model = connection.execute(sa.select(models).filter_by(id=extractor.model_id)).one()
        predecessors = sa.select(models.c.id).where(models.c.extractor_id == extractor.id, models.c.id < model.id)
        earlier_corrections = sa.select(corrections.c.id).where(
            corrections.c.label.in_(model.labels), corrections.c.created_at <= model.created_at
        )
        # The origin of a model was not recorded. One that follows corrections is assumed to have learned from them.
        is_retrained = connection.scalar(sa.select(predecessors.exists() & earlier_corrections.exists()))
        row = {
            "model_file": extractor.model_file,
            "document_count": _read_document_count(extractor.model_file),
            "is_retrained": bool(is_retrained),
        }
        connection.execute(models.update().filter_by(id=model.id).values(row))


def _read_document_count(model_file: bytes) -> int | None:
    """Return the number of training documents of `model_file`, or None if it is corrupt."""
    try:
        with zipfile.ZipFile(io.BytesIO(model_file)) as archive:
            return int(json.loads(archive.read("hmmie.json"))["settings"]["study"]["documents"])
    except zipfile.BadZipFile, zlib.error, LookupError, ValueError:
        return None


def _choose_table_name(name: str) -> str:
    """Return `name` or, if a table or view of the user has it, the alternative name."""
    inspector = sa.inspect(op.get_bind())
    existing_names = map(str.lower, [*inspector.get_table_names(), *inspector.get_view_names()])
    return f"{name}_hmmie" if name in existing_names else name


def _create_tables(prefix: str) -> None:
    """Create `corrected_texts`, `runs` and `failures`."""
    op.create_table(
        _choose_table_name(f"{prefix}corrected_texts"),
        sa.Column("text_hash", KEY_TYPE, primary_key=True),
        sa.Column("source", KEY_TYPE, nullable=False),
        sa.Column("name", KEY_TYPE, nullable=False),
        sa.Column("timestamp", sa.Text),
        sa.Column("text", sa.Text, nullable=False),
    )
    op.create_table(
        _choose_table_name(f"{prefix}runs"),
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("extractor_id", sa.Integer, nullable=False),
        sa.Column("model_id", sa.Integer),
        sa.Column("started_at", sa.Text, nullable=False),
        sa.Column("finished_at", sa.Text),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("inputs", JSON_TYPE, nullable=False),
        sa.Column("counts", JSON_TYPE),
        sa.Column("drift", JSON_TYPE),
        sa.Column("error", sa.Text),
    )
    failures_name = _choose_table_name(f"{prefix}failures")
    op.create_table(
        failures_name,
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("run_id", sa.Integer, nullable=False),
        sa.Column("source", KEY_TYPE, nullable=False),
        sa.Column("content_hash", sa.Text),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("is_known", sa.Boolean, nullable=False),
    )
    op.create_index(f"{failures_name}_by_source", failures_name, ["source", "run_id"])
