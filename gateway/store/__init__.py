"""What the gateway keeps between runs: a SQL database and a secret key.

`open_store` connects to SQLite in the data folder or to PostgreSQL, brings the schema up to date, and
returns a `Store`. That holds one small repository per table; repositories take and return plain values, and
reach the database through `Database`. `tables` defines the current schema, and the scripts in
`migrations/` bring a database up to it.

Repositories block, may be called from any thread, and fail with `StoreError`. Every wait has a bound. The
event loop calls them through `Workers`, such as `Store.reading` and `Store.writing`.
"""

from gateway.store.audit import AuditFilter
from gateway.store.batching import BatchedLookup
from gateway.store.clients import Client
from gateway.store.errors import StoreError
from gateway.store.files import default_data_dir
from gateway.store.grants import BROWSER_ID, Grant, NewTokens
from gateway.store.keys import Key, KeyRefused, KeyTerms
from gateway.store.linked_accounts import AccountKey, AccountRow
from gateway.store.opening import Store, open_store
from gateway.store.secret_key import derive_key, load_secret_key, secret_keys
from gateway.store.users import Account
from gateway.store.vault import Vault
from gateway.store.workers import Workers

__all__ = [
    "BROWSER_ID",
    "Account",
    "AccountKey",
    "AccountRow",
    "AuditFilter",
    "BatchedLookup",
    "Client",
    "Grant",
    "Key",
    "KeyRefused",
    "KeyTerms",
    "NewTokens",
    "Store",
    "StoreError",
    "Vault",
    "Workers",
    "default_data_dir",
    "derive_key",
    "load_secret_key",
    "open_store",
    "secret_keys",
]
