"""Shows others' text to somebody who has to judge it."""

import re

_NOT_PLAIN = re.compile(r"[^\n -~]")
# Python calls these printable, but they show nothing: fillers, the grapheme joiner and variation selectors.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


def visible(text: str) -> str:
    """Return the text with an escape for each character that shows nothing, or that reorders the others."""
    return _NOT_PLAIN.sub(lambda match: _shown(match[0]), text)


def _shown(character: str) -> str:
    is_visible = character.isprintable() and not _BLANK.match(character)
    return character if is_visible else character.encode("unicode_escape").decode()
