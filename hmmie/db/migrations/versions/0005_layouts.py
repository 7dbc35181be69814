"""Store the layout of each document, and the page and box of each span."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade(prefix: str) -> None:
    """Add the columns to the tables that start with `prefix`."""
    # Revision 0003 added the suffix if the user had a table of that name.
    archive_name = f"{prefix}corrected_texts"
    if sa.inspect(op.get_bind()).has_table(f"{archive_name}_hmmie"):
        archive_name += "_hmmie"
    for table_name in (f"{prefix}documents", archive_name):
        op.add_column(table_name, sa.Column("layout", sa.LargeBinary()))
    op.add_column(f"{prefix}spans", sa.Column("page", sa.Integer()))
    for column_name in ("box_left", "box_top", "box_right", "box_bottom"):
        op.add_column(f"{prefix}spans", sa.Column(column_name, sa.Double()))
