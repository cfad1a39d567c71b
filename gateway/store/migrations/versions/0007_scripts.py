"""Ties a script's audit row to those of its inner calls, and counts the bytes that they gave it."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("audit", sa.Column("call_id", sa.Text))
    op.add_column("audit", sa.Column("parent_id", sa.Text))
    op.add_column("audit", sa.Column("inner_bytes", sa.BigInteger))
    op.add_column("tallies", sa.Column("inner_bytes", sa.BigInteger, nullable=False, server_default="0"))
