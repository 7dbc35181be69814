"""Store whether a document is unlike the training documents of the model that processed it."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade(prefix: str) -> None:
    """Add the column to the table that starts with `prefix`."""
    op.add_column(f"{prefix}extractions", sa.Column("is_unfamiliar", sa.Boolean()))
