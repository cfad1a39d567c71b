"""How text is cut into words, for queries and documents alike."""

import re
import sys
import unicodedata

import snowballstemmer

# Queries and documents come from strangers, so only this much of a query or a field is read.
MAX_QUERY_CHARS = 2_000
MAX_FIELD_CHARS = 4_000

_WORD = re.compile(r"[^\W_]+")
# The word boundaries in getFile and HTTPServer. A plural such as URLs stays whole.
_CASE_SEAM = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s\b)[a-z])")
# Thai, Lao, Burmese, Khmer, kana and Han have no spaces, and Hangul joins particles to its words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+")

# Words such as "all", "up" and "out" are kept, because they tell tools apart.
_STOP_WORDS = frozenset(
    _WORD.findall(
        """a about also am an and any are as at be been being but by can could did do does for from had
        has have he her here him his how i if in into is it its just m may me might my of on or our
        please s shall she should so some such t than that the their them then there these they this
        those to us very was we were what when where which while who whom why will with would you your"""
    )
)


def clip(text: str, limit: int = MAX_FIELD_CHARS) -> str:
    """The start of `text`, without the lone surrogates that JSON allows and tokenizers refuse."""
    return text[:limit].encode(errors="replace").decode()


def spoken(identifier: str) -> str:
    """Split an identifier into words: `getHTTPStatus_code` becomes "get HTTP Status code"."""
    return " ".join(part for word in _WORD.findall(identifier) for part in _case_parts(word))


def keywords(text: str) -> list[str]:
    """The words that carry meaning, in lower case and without accents."""
    if not text.isascii():
        text = _UNSPACED.sub(_character_pairs, _without_marks(text))
    found: list[str] = []
    for word in _WORD.findall(text):
        parts = _case_parts(word)
        # Kept whole as well, so that "GitHub" matches "github".
        found += parts if len(parts) == 1 else [word, *parts]
    return [word for word in map(str.casefold, found) if word not in _STOP_WORDS]


def stems(words: list[str]) -> list[str]:
    # A stemmer must not be shared between threads, and is cheap to make.
    # Interned, because thousands of documents hold the same few words.
    return list(map(sys.intern, snowballstemmer.stemmer("english").stemWords(words)))


def terms(text: str) -> list[str]:
    return stems(keywords(text))


def _case_parts(word: str) -> list[str]:
    return [word] if word.islower() else _CASE_SEAM.split(word)


def _without_marks(text: str) -> str:
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.category(c).startswith("M"))
    # Puts Hangul's syllables together again.
    return unicodedata.normalize("NFC", "".join(letters))


def _character_pairs(match: re.Match[str]) -> str:
    """Split unspaced text into overlapping character pairs. Only a dictionary could find its real words."""
    run = match[0]
    return f" {' '.join(run[start : start + 2] for start in range(max(len(run) - 1, 1)))} "
