"""Store the line item that a corrected mention or value belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade(prefix: str) -> None:
    """Add `corrections.item_ordinal` to the tables that start with `prefix`."""
    op.add_column(f"{prefix}corrections", sa.Column("item_ordinal", sa.Integer()))
