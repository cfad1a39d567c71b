"""What people did.

Anything can hand a `Record` to a `Recorder` without waiting, and the `Trail` writes them in batches.
It also keeps the store's running totals up to date, from which reports are made.
"""

from gateway.access.audit.records import Outcome, Record, Recorder
from gateway.access.audit.writer import Trail

__all__ = ["Outcome", "Record", "Recorder", "Trail"]
