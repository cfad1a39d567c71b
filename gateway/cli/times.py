"""Reads the times that options take."""

import re
import time
from datetime import UTC, datetime

from gateway.cli.output import BAD_USAGE, fail

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_time(option: str, text: str | None, *, ahead: bool = False) -> float | None:
    """Read an ISO date or time, or an age. That counts back from now, or with `ahead` forward."""
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,9})([smhdw])", text.strip()):
        return time.time() + int(age[1]) * _UNITS[age[2]] * (1 if ahead else -1)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        fail(f"{option} must be an age such as 12h, or a date such as 2026-12-24.", BAD_USAGE)
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
