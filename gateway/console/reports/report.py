"""What all reports have in common."""

from msgspec import Struct


class Report(Struct, frozen=True, rename="camel"):
    """Plain data, which is also the JSON that callers get. Its texts can be other people's."""


class ReportError(Exception):
    """The text gives the cause and the fix, and is safe to show."""
