"""Turning text into vectors: one interface and two runtimes.

`minilm` is the default, a small model on onnxruntime. `custom` runs any other model through the
`sentence-transformers` extra. Their libraries are slow to import, so that waits until one is loaded.
"""

import os

from index.embedders.base import Embedder, EmbedderError, Vector, decode_vector, encode_vector, unit_vectors
from index.threads import finish_before_exit

__all__ = [
    "Embedder",
    "EmbedderError",
    "Vector",
    "decode_vector",
    "encode_vector",
    "load_embedder",
    "unit_vectors",
]


def load_embedder(model: str | None) -> Embedder:
    """Loads a hub model or a local folder, or the default for None. Blocks, and may download."""
    # onnxruntime and huggingface_hub read these once, on import.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    with finish_before_exit():
        from index.embedders.custom import CustomEmbedder
        from index.embedders.minilm import MiniLmEmbedder
    return MiniLmEmbedder() if model is None else CustomEmbedder(model)
