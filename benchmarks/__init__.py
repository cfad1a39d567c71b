"""Measurements through a running gateway. `docs/performance.md` has the method and the figures."""
