"""Results that are over `maxResultTokens`.

`truncate` splits one into a text to store and a first part to return. `truncate_json` shrinks structured
content, which has a schema to satisfy. `paging` pages through a stored text or searches it. None of them
does I/O: `LargeResults` stores the texts, and lets only their owners read them.
"""

from gateway.pipeline.large_results.store import LargeResults, NotReadable, forget_results_of

__all__ = ["LargeResults", "NotReadable", "forget_results_of"]
