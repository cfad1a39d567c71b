"""Cleans an upstream's text for a log or an error message."""

import re
from collections.abc import Collection

_KEPT_BYTES = 8192
_KEPT_LINES = 20
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def scrub(text: str, secrets: Collection[str]) -> str:
    """Drop terminal control codes and mask the secrets."""
    text = _CONTROL.sub("", text)
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return text


class StderrTail:
    """The last lines that a child wrote to its standard error."""

    def __init__(self, secrets: Collection[str]) -> None:
        self._secrets = secrets
        self._kept = bytearray()
        self._cut = False

    def write(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > _KEPT_BYTES:
            del self._kept[:-_KEPT_BYTES]
            self._cut = True

    def lines(self) -> list[str]:
        lines = scrub(self._kept.decode(errors="replace"), self._secrets).splitlines()
        # The line that was cut may begin with the second half of a secret.
        whole = lines[1:] if self._cut else lines
        return [line.rstrip() for line in whole if line.strip()][-_KEPT_LINES:]

    def last_words(self) -> str:
        """The last three lines as one. Node names a file that was refused further up, so that line leads."""
        lines = self.lines()
        refused = [line for line in lines[:-3] if "EACCES: " in line][-1:]
        return " | ".join([*(line[:300] for line in refused), " | ".join(dict.fromkeys(lines[-3:]))[-500:]])
