"""The embedder interface, the check of an embedder's output, and the stored form of a vector."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float32]


class EmbedderError(Exception):
    """A model cannot be loaded or gave unusable output. The message is for the operator."""


class NotInstalled(EmbedderError):
    """The library that runs a model is missing, so another attempt would not help."""


class Embedder(Protocol):
    """Turns text into vectors, of any norm. Methods block, and two threads may call them at once."""

    identity: str
    """The key under which vectors are cached. It must change whenever the vectors would."""
    dimensions: int
    unrelated: float
    """The usual cosine between a query and a document that have nothing in common."""

    def embed_documents(self, texts: Sequence[str]) -> Vector:
        """One vector for each text. A text's vector must not depend on the other texts."""

    def embed_query(self, text: str) -> Vector: ...


def unit_vectors(output: ArrayLike, shape: tuple[int, ...]) -> Vector:
    """An embedder's output, checked and scaled to length 1."""
    vectors = np.asarray(output, np.float64)
    if vectors.shape != shape:
        raise EmbedderError(f"expected vectors of shape {shape}, but got {vectors.shape}")
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise EmbedderError("a vector is zero or not finite")
    return np.asarray(vectors / lengths, np.float32)


def encode_vector(vector: Vector) -> bytes:
    return vector.astype("<f4").tobytes()


def decode_vector(stored: bytes) -> Vector | None:
    """The stored vector, or None if it is damaged. Damage is unlikely to keep its length at 1."""
    if len(stored) % 4:
        return None
    vector = np.frombuffer(stored, "<f4")
    with np.errstate(all="ignore"):
        return vector if abs(vector @ vector - 1) < 1e-4 else None
