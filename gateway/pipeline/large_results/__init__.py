"""Results that are over `maxResultTokens`.

`cutting` turns one into a text to keep and a first part to return, and `shrinking` does so for structured
content, which has a schema to satisfy. `reading` pages through a kept text or searches it. None of them
does I/O: `LargeResults` keeps the texts, for their owners alone.
"""

from gateway.pipeline.large_results.store import LargeResults, NotReadable

__all__ = ["LargeResults", "NotReadable"]
