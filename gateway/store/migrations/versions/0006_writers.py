"""Each audit writer's last batch, and whose each ticket is. No large table changes."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.create_table(
        "audit_writers",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("last_batch", sa.BigInteger, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.add_column("tickets", sa.Column("owner", sa.Text))
    op.create_index("ix_tickets_kind_owner_expires", "tickets", ["kind", "owner", "expires"])
