"""Pages through and searches a stored text. Offsets count characters; budgets count bytes of UTF-8."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

NOTE_BYTES = 250
"""Room for the note that follows each part."""

_CONTEXT = 150


class Text:
    """A text in parts of these `lengths`. `load` gives a part by its number, when it is needed."""

    def __init__(self, lengths: Sequence[int], load: Callable[[int], str]) -> None:
        self.spans = list(pairwise(accumulate(lengths, initial=0)))
        self.length, self._load = sum(lengths), lru_cache(maxsize=4)(load)

    def between(self, start: int, end: int) -> str:
        return "".join(
            self._load(number)[max(start - first, 0) : end - first]
            for number, (first, last) in enumerate(self.spans)
            if first < end and last > start
        )


def page_end(text: str, offset: int, budget: int) -> int:
    """Return where a page of `budget` bytes from `offset` ends: at a line break, if one is near."""
    fitting = text[offset : offset + budget].encode()[:budget].decode(errors="ignore")
    if offset + len(fitting) >= len(text):
        return len(text)
    line_end = fitting.rfind("\n") + 1
    return offset + (line_end if line_end > len(fitting) * 0.8 else len(fitting))


def page(text: Text, result_id: str, offset: int, budget: int) -> list[str]:
    ahead = text.between(offset, offset + budget)
    shown = ahead[: page_end(ahead, 0, budget - NOTE_BYTES)]
    end = offset + len(shown)
    rest = (
        f'The other {text.length - end} are left out: read_result with id "{result_id}" and offset {end} '
        "gives the next part; with `search` it finds text."
        if end < text.length
        else "This is the end."
    )
    return [shown, f"[Characters {offset} to {end} of {text.length}. {rest}]"]


def matches(text: Text, sought: str, offset: int, budget: int) -> list[str]:
    """Return the matches from `offset` on, each as its context's offset and text, and a closing note."""
    sought, room = _folded(sought), budget - NOTE_BYTES
    before = min(_CONTEXT // 3, room // 16)  # at four bytes a character, the match still has room
    found: list[str] = []
    for first, last in (span for span in text.spans if span[1] > offset):
        base = max(first - before, 0)
        folded = _folded(near := text.between(base, last + len(sought) + _CONTEXT))
        while (match := folded.find(sought, max(offset, first) - base)) >= 0 and base + match < last:
            start, end = _context(near, match, match + len(sought), before, budget)
            entry = f"{base + start}: {near[start:end]}"
            if (room := room - len(entry.encode()) - 1) < 0 and found:
                return [
                    "\n".join(found),
                    f"[There are more matches. Search again with offset {base + match}.]",
                ]
            found.append(entry)
            # A match that the end of this entry cuts in two must still be found.
            offset = base + max(match + len(sought), end - len(sought) + 1)
    ending = "[These are all the matches. The numbers are offsets to read from.]"
    return ["\n".join(found), ending] if found else ["[No match.]"]


def _context(text: str, match_start: int, match_end: int, before: int, budget: int) -> tuple[int, int]:
    earliest = max(match_start - before, 0)
    start = max(earliest, text.rfind("\n", earliest, match_start) + 1)
    line_end = text.find("\n", match_end, match_end + _CONTEXT)
    end = min(match_end + _CONTEXT, len(text)) if line_end < 0 else line_end
    return start, start + page_end(text[start:end], 0, budget - NOTE_BYTES - 20)


def _folded(text: str) -> str:
    """Fold case, and keep each character in its place. A pattern that ignores case takes quadratic time."""
    return text.replace("\u0130", "i").lower().replace("\u03c2", "\u03c3").replace("\u0131", "i")
