from msgspec import Struct


class Report(Struct, frozen=True, rename="camel"):
    """The base of all reports: plain data that callers also get as JSON. Its strings may be untrusted."""


class ReportError(Exception):
    """A report cannot be made. The message gives the cause and the fix, and is safe to show."""
