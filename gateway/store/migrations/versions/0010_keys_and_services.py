"""Adds service accounts, the label and limits of a key, and when a credential was last used."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("users", sa.Column("service", sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("keys", sa.Column("label", sa.Text))
    op.add_column("keys", sa.Column("tool_set", sa.Text))
    op.add_column("keys", sa.Column("valid_until", sa.Double))
    op.add_column("keys", sa.Column("last_used", sa.Double))
    op.add_column("grants", sa.Column("last_used", sa.Double))
