"""Adds the reviewed definitions, and the calls that need approval."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "ledgers",
        sa.Column("server", sa.Text),
        sa.Column("serial", sa.BigInteger, nullable=False),
        sa.Column("ledger", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("server", name="pk_ledgers"),
    )
    op.create_table(
        "definitions",
        sa.Column("server", sa.Text),
        sa.Column("digest", sa.Text),
        sa.Column("definition", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("server", "digest", name="pk_definitions"),
    )
    texts = ("binding", "user", "client", "server", "tool", "state", "reason")
    op.create_table(
        "approvals",
        sa.Column("id", sa.Text),
        *(sa.Column(name, sa.Text, nullable=False) for name in texts),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("needs", "deciders")),
        *(sa.Column(name, sa.Double, nullable=False) for name in ("created", "expires")),
        sa.PrimaryKeyConstraint("id", name="pk_approvals"),
        sa.Index("ix_approvals_user", "user"),
    )
