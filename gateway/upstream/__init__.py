"""Connections to upstream servers, and people's credentials for them.

The `registry` says which servers exist, under which `names` and with which `requirements`. The `pool` holds
the connections to them, and gets their tokens and secrets from `credentials`. A launched server can run
in a `sandbox`.
"""
