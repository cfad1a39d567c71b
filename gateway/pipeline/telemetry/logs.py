"""The JSON Lines log format, and the log line for each audit record."""

import json
import logging
from datetime import UTC, datetime

from gateway.access.audit import AuditRecord
from gateway.pipeline.telemetry.request_ids import current_request

logger = logging.getLogger(__name__)

_RECORD_FIELDS = ("kind", "action", "user", "client", "server", "target", "outcome", "milliseconds")


class JsonFormatter(logging.Formatter):
    def format(self, line: logging.LogRecord) -> str:
        request, record = current_request.get(), getattr(line, "audit_record", None)
        fields = {
            "time": datetime.fromtimestamp(line.created, UTC).isoformat(timespec="milliseconds"),
            "level": line.levelname.lower(),
            "logger": line.name,
            "message": line.getMessage(),
            "requestId": request and request.id,
            **{name: getattr(record, name) for name in _RECORD_FIELDS if record},
            "exception": line.exc_info and self.formatException(line.exc_info),
        }
        return json.dumps({name: value for name, value in fields.items() if value is not None})


def log_record(record: AuditRecord) -> None:
    """Log an audit record. Successes are logged at debug level, since the audit trail has them anyway."""
    level = logging.DEBUG if record.outcome in ("ok", "input_required") else logging.INFO
    if logger.isEnabledFor(level):
        # %r, because names come from clients and upstreams and could forge a log line.
        named = (record.action, record.server, record.target, record.user, record.outcome)
        logger.log(level, "%s %r %r by %r: %s", *named, extra={"audit_record": record})
