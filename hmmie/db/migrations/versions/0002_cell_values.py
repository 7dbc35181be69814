"""Store the values that are not spans: predicted categories, and values that a reviewer has typed."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import JSONB

revision = "0002"
down_revision = "0001"

JSON_TYPE = sa.JSON().with_variant(JSONB(), "postgresql")


def upgrade(prefix: str) -> None:
    """Add `extractions.categories` and `corrections.value` to the tables that start with `prefix`."""
    op.add_column(f"{prefix}extractions", sa.Column("categories", JSON_TYPE))
    op.add_column(f"{prefix}corrections", sa.Column("value", sa.Text()))
