"""Marks the examples that count only when several people agree. Those already stored keep their effect."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("examples", sa.Column("is_guess", sa.Boolean, nullable=False, server_default=sa.false()))
