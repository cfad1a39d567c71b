"""The audit trail: what people did.

Any code can hand an `AuditRecord` to a `Recorder` without waiting. The `AuditWriter` stores the records in
batches, and updates the rollups from which reports are made.
"""

from gateway.access.audit.records import AuditRecord, Outcome, Recorder
from gateway.access.audit.writer import AuditWriter

__all__ = ["AuditRecord", "AuditWriter", "Outcome", "Recorder"]
