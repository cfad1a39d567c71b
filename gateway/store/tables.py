"""The schema as it is today. Every change here needs a migration, and a test compares the two."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    false,
)

# A migration can only alter a constraint whose name is the same in every database.
metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "ck": "ck_%(table_name)s_%(constraint_name)s",
    }
)

catalogs = Table(
    "catalogs",
    metadata,
    Column("server", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),
    Column("listing", LargeBinary, nullable=False),
)

# Times are seconds since the epoch. A secret is stored as its SHA-256, in a column called digest.

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    Column("groups", JSON, nullable=False),
    Column("admin", Boolean, nullable=False),
    Column("disabled", Boolean, nullable=False),
    Column("issuer", Text),
    Column("subject", Text),
    Column("profile", JSON, nullable=False),
    Column("created", Double, nullable=False),
    Column("service", Boolean, nullable=False, server_default=false()),
    Column("confirmed", Double),
    Column("recheck_due", Double, index=True),
    Column("recheck_fault", Text),
    Column("refusal", Text),
    UniqueConstraint("issuer", "subject"),
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("user", Text, ForeignKey("users.name"), nullable=False),
    Column("created", Double, nullable=False),
    Column("label", Text),
    Column("tool_set", Text),
    # Not "expires", since such rows are deleted. An expired key stays, to show why it no longer works.
    Column("valid_until", Double),
    Column("last_used", Double),
)

grants = Table(
    "grants",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False, unique=True),
    Column("user", Text, ForeignKey("users.name"), nullable=False, index=True),
    Column("client_id", Text, nullable=False),
    Column("client_name", Text, nullable=False),
    Column("resource", Text, nullable=False),
    Column("key_id", Text),
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False),
    Column("last_used", Double),
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("grant_id", Text, ForeignKey("grants.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False),
)

revocations = Table(
    "revocations",
    metadata,
    Column("id", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("credential", Text),
    Column("expires", Double, nullable=False),
)

clients = Table(
    "clients",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("redirect_uris", JSON, nullable=False),
    Column("digest", Text),
    Column("used", Boolean, nullable=False),
    Column("expires", Double, nullable=False),
)

tickets = Table(
    "tickets",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, nullable=False, index=True),
    Column("data", JSON, nullable=False),
    Column("expires", Double, nullable=False),
    Column("owner", Text),
    Index(None, "kind", "owner", "expires"),
)

vault = Table(
    "vault",
    metadata,
    Column("name", Text, primary_key=True),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires", Double),
)

connections = Table(
    "connections",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("server", Text, primary_key=True),
    Column("place", Text, primary_key=True),
    Column("stamp", Integer, nullable=False),
    Column("made_by", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("fingerprint", Text),
    Column("listing", LargeBinary),
)

# The servers that admins manage in the console. Their secrets are in the vault.
servers = Table(
    "servers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("version", Text, nullable=False),
    Column("settings", JSON, nullable=False),
    Column("disabled", Boolean, nullable=False),
    Column("changed", Double, nullable=False),
    Column("changed_by", Text, nullable=False),
)

examples = Table(
    "examples",
    metadata,
    Column("id", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("server", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("vector", LargeBinary, nullable=False),
    Column("created", Double, nullable=False, index=True),
    Column("is_guess", Boolean, nullable=False, server_default=false()),
    Index(None, "model", "server", "tool"),
)

ledgers = Table(
    "ledgers",
    metadata,
    Column("server", Text, primary_key=True),
    Column("serial", BigInteger, nullable=False),
    Column("ledger", LargeBinary, nullable=False),
)

definitions = Table(
    "definitions",
    metadata,
    Column("server", Text, primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("definition", LargeBinary, nullable=False),
)

approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("binding", Text, nullable=False),
    Column("user", Text, nullable=False, index=True),
    Column("client", Text, nullable=False),
    Column("server", Text, nullable=False),
    Column("tool", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("reason", Text, nullable=False),
    Column("needs", JSON, nullable=False),
    Column("deciders", JSON, nullable=False),
    Column("created", Double, nullable=False),
    Column("expires", Double, nullable=False),
)

audit = Table(
    "audit",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("time", Double, nullable=False, index=True),
    Column("kind", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("outcome", Text, nullable=False),
    Column("user", Text),
    Column("client", Text),
    Column("credential", Text),
    Column("server", Text),
    Column("target", Text),
    Column("milliseconds", Double),
    Column("detail", Text),
    Column("arguments", Text),
    Column("result", Text),
    Column("result_bytes", Integer),
    Column("call_id", Text),
    Column("parent_id", Text),
    Column("inner_bytes", BigInteger),
    Index(None, "user", "time"),
)

# The last batch of audit rows that each gateway process has committed.
audit_writers = Table(
    "audit_writers",
    metadata,
    Column("id", Text, primary_key=True),
    Column("last_batch", BigInteger, nullable=False),
    Column("expires", Double, nullable=False),
)

LATENCY_BINS = 32

# Rollups of the audit trail, which `rollup_sql` explains. A name that does not apply is blank.
tallies = Table(
    "tallies",
    metadata,
    Column("span", Integer, primary_key=True),
    Column("scope", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("user", Text, primary_key=True),
    Column("server", Text, primary_key=True),
    Column("tool", Text, primary_key=True),
    Column("fastest", Double),
    Column("slowest", Double),
    Column("count", BigInteger, nullable=False),
    Column("errors", BigInteger, nullable=False),
    Column("warnings", BigInteger, nullable=False),
    Column("result_bytes", BigInteger, nullable=False),
    *(Column(f"bin{n}", BigInteger, nullable=False) for n in range(LATENCY_BINS)),
    Column("inner_bytes", BigInteger, nullable=False, server_default="0"),
    sqlite_with_rowid=False,
)

# One row: the id of the last audit row that is in the rollups.
tallied = Table("tallied", metadata, Column("last_id", BigInteger, primary_key=True, autoincrement=False))
