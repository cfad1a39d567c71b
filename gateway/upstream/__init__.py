"""Connections to upstream servers, and people's credentials for them."""
