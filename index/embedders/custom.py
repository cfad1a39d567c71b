"""Any hub model or local folder, run by the `sentence-transformers` extra."""

import hashlib
import logging
import threading
from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from index.embedders.base import EmbedderError, NotInstalled, Vector, unit_vectors
from index.embedders.hub import file_digest
from index.threads import finish_before_exit

logger = logging.getLogger(__name__)

_QUERY_PROMPTS = ("query",)
_DOCUMENT_PROMPTS = ("document", "passage", "corpus")

_UNRELATED_QUERIES = (
    "how long should I boil an egg",
    "tune a guitar",
    "Who won the marathon last year?",
    "prune the roses",
)
_UNRELATED_DOCUMENTS = (
    "bank list invoices: Lists the unpaid invoices of a customer.",
    "cluster restart node: Restarts a machine and waits until it is healthy.",
    "hotel cancel booking: Cancels a reservation.",
    "lab balance equation: Balances a chemical equation.",
)
# Keeps `1 - unrelated`, by which similarities are divided, away from zero.
_HIGHEST_UNRELATED = 0.99


class CustomEmbedder:
    def __init__(self, model: str) -> None:
        if find_spec("sentence_transformers") is None:
            raise NotInstalled(
                f"the model {model!r} needs the sentence-transformers extra: install"
                " 'toolbooth[sentence-transformers]', or name no model to use the default"
            )
        folder = Path(model).expanduser()
        try:
            if folder.is_dir():
                self.identity = _folder_identity(folder)
                self._model = _open(str(folder), download=False)
            else:
                self._model = _open_from_hub(model)
                with finish_before_exit():
                    self.identity = _weights_identity(model, self._model)
        except Exception as error:
            raise EmbedderError(f"cannot load the model {model!r}: {error}") from error
        self._next = threading.Lock()
        self._busy = threading.Lock()
        self._query_prompt = _prompt(self._model, _QUERY_PROMPTS)
        self._document_prompt = _prompt(self._model, _DOCUMENT_PROMPTS)
        # Not every model declares its size. This also pays for the slow first call.
        self.dimensions = len(self.embed_query("tool"))
        self.unrelated = self._measure_unrelated()

    def embed_documents(self, texts: Sequence[str]) -> Vector:
        # One at a time: padding to a batch's longest text changes the rounding.
        return np.stack(
            [self._encode(self._model.encode_document, text, self._document_prompt) for text in texts]
        )

    def embed_query(self, text: str) -> Vector:
        return self._encode(self._model.encode_query, text, self._query_prompt)

    def _measure_unrelated(self) -> float:
        """The mean cosine between unrelated texts: near 0 for some models, and above 0.7 for others."""
        shape = len(_UNRELATED_QUERIES), self.dimensions
        queries = unit_vectors([self.embed_query(query) for query in _UNRELATED_QUERIES], shape)
        documents = unit_vectors(self.embed_documents(_UNRELATED_DOCUMENTS), shape)
        return float(np.clip((queries @ documents.T).mean(), 0, _HIGHEST_UNRELATED))

    def _encode(self, encode: Callable[..., Any], text: str, prompt: str) -> Vector:
        # The model's tokenizer is not thread-safe. Queueing on a second lock makes threads take
        # turns, so a query waits for one document and not for a batch.
        with self._next:
            self._busy.acquire()
        try:
            with finish_before_exit():
                # A copy, so that the tensor behind the result is freed here.
                return np.array(encode(text, prompt=prompt, show_progress_bar=False), np.float32)
        finally:
            self._busy.release()


def _prompt(model: Any, names: tuple[str, ...]) -> str:
    """The first non-empty prompt of `names`, else a general default. The library adds empty ones itself."""
    default = model.default_prompt_name
    general = None if default in _QUERY_PROMPTS + _DOCUMENT_PROMPTS else default
    return next(filter(None, map(model.prompts.get, (*names, general))), "")


def _open(model: str, *, download: bool) -> Any:
    """Load the model. No device is named, so the library takes a GPU where PyTorch sees one."""
    with finish_before_exit():
        from sentence_transformers import SentenceTransformer

        if not download:
            return SentenceTransformer(model, trust_remote_code=False, local_files_only=True)
    return SentenceTransformer(model, trust_remote_code=False)


def _open_from_hub(name: str) -> Any:
    try:
        return _open(name, download=False)
    except Exception as error:
        # A missing or partial download fails in many ways, and downloading is the cure for each.
        logger.debug("No usable copy of %s in the hub cache: %s", name, error)
    return _open(name, download=True)


def _folder_identity(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if path.is_file() and not any(part.startswith(".") for part in relative.parts):
            digest.update(f"{relative.as_posix()!r} {file_digest(path)}".encode())
    return f"folder {digest.hexdigest()}"


def _weights_identity(name: str, model: Any) -> str:
    """An identity from the model's name and weights, since a hub name can come to mean other weights."""
    byte = import_module("torch").uint8
    digest = hashlib.sha256(f"{model} {model.prompts} {model.max_seq_length}".encode())
    for weights in model.state_dict().values():
        digest.update(weights.cpu().flatten().view(byte).numpy())
    return f"{name} {digest.hexdigest()}"
