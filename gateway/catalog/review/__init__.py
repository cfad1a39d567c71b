"""Notices when a server changes its tools or instructions, and keeps the change for an admin to accept.

A *version* is one definition, known by a digest of its `meaning`. A server's `ledger` says which versions
are accepted and which are pending, and all decisions are plain functions of it. The `reviewer` keeps the
ledgers of a running gateway, and `records` stores them. `changes` words what is pending for an admin.
"""
