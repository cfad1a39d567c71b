"""Ranks documents against a query, by keywords and by meaning. Knows nothing of MCP.

A `Document` describes one tool. One `SearchIndex` holds everybody's documents, and each search
names the ones that its caller may see; the others have no effect on its `Ranking`.

A query is first put into plain words (`queries`, `spelling`). Then `ranking` weighs four things:

- Names (`names`): an exact name comes first, and its words in any form or order count for much.
- Keywords (`keywords`): field-weighted BM25, which needs no model and so always answers.
- Meaning (`meaning`): the cosine between vectors from an `Embedder`. `semantic` loads the `model` and
  embeds in the background, and `vector_cache` keeps that work across restarts.
- History (`history`): each `Example` is the vector of a past query, with the tool that it led to.
  The caller stores them, under the caps exported here.

A ranking's `mode` is "hybrid" when both scores were used. When keywords answered alone it is
"indexing" if that will pass by itself and "keyword" if not, and its `reason` says why.

`corpus` lays the documents out for all four, and like them does no I/O. `search` and `semantic` live
on the event loop and hand all real work to `threads`.
"""

from index.documents import Document, ToolKey
from index.embedders import Embedder, EmbedderError, load_embedder
from index.history import (
    MAX_EXAMPLES,
    MAX_EXAMPLES_PER_PERSON,
    MAX_EXAMPLES_PER_TOOL,
    MAX_EXAMPLES_PER_TOOL_AND_PERSON,
    Example,
)
from index.search import Ranking, SearchIndex
from index.semantic import Mode, Timing
from index.text import MAX_QUERY_CHARS

__all__ = [
    "MAX_EXAMPLES",
    "MAX_EXAMPLES_PER_PERSON",
    "MAX_EXAMPLES_PER_TOOL",
    "MAX_EXAMPLES_PER_TOOL_AND_PERSON",
    "MAX_QUERY_CHARS",
    "Document",
    "Embedder",
    "EmbedderError",
    "Example",
    "Mode",
    "Ranking",
    "SearchIndex",
    "Timing",
    "ToolKey",
    "load_embedder",
]
