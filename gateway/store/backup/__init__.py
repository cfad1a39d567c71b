"""Backups that either kind of database can write and read.

`archive` is the file's format, and knows no database. `schemas` says which tables a revision has, by running
the migrations, so a new table needs nothing here. `columns` gives each value the form that both databases
share. `saving` and `restoring` move the rows, each in one transaction.
"""

from gateway.store.backup.archive import Archive
from gateway.store.backup.restoring import restore_backup
from gateway.store.backup.saving import save_backup, writing_backup_file

__all__ = ["Archive", "restore_backup", "save_backup", "writing_backup_file"]
