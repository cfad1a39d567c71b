"""Serves clients up to revision 2025-11-25, which have a handshake and sessions."""
