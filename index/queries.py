"""From what was typed to the texts that are searched for."""

import re
from dataclasses import dataclass

from index.text import keywords, spoken

# Each intent costs one more run of the model.
_MAX_INTENTS = 4

_URL = re.compile(r"\bhttps?://(?:www\.)?([\w.-]*)[^\s]*?(?=[.,;:!?)'\"]*(?:\s|$))", re.ASCII)
_PATH = re.compile(r"(?:(?<![\w/.])(?:~|\.\.?|/[\w.-]+)/|\b[A-Za-z]:\\)[\w./\\~-]*[\w/\\]", re.ASCII)
_EXTENSION = re.compile(r"\.([A-Za-z]\w{0,4})$")
# Not iPhone or GitHub, which a model knows better whole.
_CAMEL_CASE = re.compile(r"\b[a-z]{2,}[A-Z]\w*")
_BETWEEN_INTENTS = re.compile(r"[.?!;,]\s|\s(?:\+|and then|then|and|or)\s")


@dataclass(frozen=True, slots=True)
class Query:
    typed: str
    text: str
    """The query in plain words, followed by the corrections of any typos."""
    intents: tuple[str, ...]
    """The parts of a request that may ask for several things. Empty if it has just one."""


def plain_words(typed: str) -> str:
    """Spells out identifiers, and reduces paths and URLs to their kind.

    Paths and URLs are a tool's arguments. Left in, `/home/music/notes.pdf` finds tools for music and notes.
    """
    text = _PATH.sub(_kind_of_path, _URL.sub(_kind_of_url, typed))
    return " ".join(_CAMEL_CASE.sub(lambda word: spoken(word[0]), text).replace("_", " ").split())


def intents(text: str) -> tuple[str, ...]:
    # A single word is more often an item of a list than a request.
    parts = [part for part in _BETWEEN_INTENTS.split(text) if len(keywords(part)) > 1]
    return tuple(parts[:_MAX_INTENTS]) if len(parts) > 1 else ()


def _kind_of_url(url: re.Match[str]) -> str:
    """ "URL", after the site's name, which is kept because it often names the server."""
    labels = [label for label in url[1].split(".")[:-1] if not label.isdigit()]
    return " ".join([*labels, "URL"])


def _kind_of_path(path: re.Match[str]) -> str:
    extension = _EXTENSION.search(path[0])
    return f"{extension[1]} file" if extension else "directory"
