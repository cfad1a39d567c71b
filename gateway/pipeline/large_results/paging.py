"""Pages through and searches a stored text. Offsets count characters; budgets count bytes of UTF-8."""

import re

NOTE_BYTES = 250
"""Room for the note that follows each part."""

_CONTEXT = 150


def page_end(text: str, offset: int, budget: int) -> int:
    """Return where a page of `budget` bytes from `offset` ends: at a line break, if one is near."""
    fitting = text[offset : offset + budget].encode()[:budget].decode(errors="ignore")
    if offset + len(fitting) >= len(text):
        return len(text)
    line_end = fitting.rfind("\n") + 1
    return offset + (line_end if line_end > len(fitting) * 0.8 else len(fitting))


def page(text: str, result_id: str, offset: int, budget: int) -> list[str]:
    end = page_end(text, offset, budget - NOTE_BYTES)
    rest = (
        f'The other {len(text) - end} are left out: read_result with id "{result_id}" and offset {end} '
        "gives the next part; with `search` it finds text."
        if end < len(text)
        else "This is the end."
    )
    return [text[offset:end], f"[Characters {offset} to {end} of {len(text)}. {rest}]"]


def matches(text: str, sought: str, offset: int, budget: int) -> list[str]:
    """Return the matches from `offset` on, each as its context's offset and text, and a closing note."""
    pattern, room = re.compile(re.escape(sought), re.IGNORECASE), budget - NOTE_BYTES
    before = min(_CONTEXT // 3, room // 16)  # at four bytes a character, the match still has room
    found: list[str] = []
    while match := pattern.search(text, offset):
        earliest = max(match.start() - before, 0)
        start = max(earliest, text.rfind("\n", earliest, match.start()) + 1)
        line_end = text.find("\n", match.end(), match.end() + _CONTEXT)
        end = min(match.end() + _CONTEXT, len(text)) if line_end < 0 else line_end
        end = start + page_end(text[start:end], 0, budget - NOTE_BYTES - 20)
        entry = f"{start}: {text[start:end]}"
        if (room := room - len(entry.encode()) - 1) < 0 and found:
            return ["\n".join(found), f"[There are more matches. Search again with offset {match.start()}.]"]
        found.append(entry)
        # A match that the end of this entry cuts in two must still be found.
        offset = max(match.end(), end - len(sought) + 1)
    ending = "[These are all the matches. The numbers are offsets to read from.]"
    return ["\n".join(found), ending] if found else ["[No match.]"]
