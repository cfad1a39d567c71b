"""Adds what the identity provider last said about a person, and when it is asked again."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("users", sa.Column("confirmed", sa.Double))
    op.add_column("users", sa.Column("recheck_due", sa.Double))
    op.add_column("users", sa.Column("recheck_fault", sa.Text))
    op.add_column("users", sa.Column("refusal", sa.Text))
    op.create_index("ix_users_recheck_due", "users", ["recheck_due"])
