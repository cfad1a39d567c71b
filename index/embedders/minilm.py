"""The default embedder: all-MiniLM-L6-v2 as int8 ONNX."""

import json
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from index.embedders.base import NotInstalled, Vector
from index.embedders.hub import fetch
from index.threads import finish_before_exit

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER = "tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"
_WEIGHTS = "onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
_MAX_TOKENS = 256


class MiniLmEmbedder:
    identity = f"{REPOSITORY}@{REVISION} int8 {_MAX_TOKENS}"
    dimensions = 384
    unrelated = 0.0

    def __init__(self) -> None:
        if find_spec("onnxruntime") is None:
            raise NotInstalled(
                "the default model needs onnxruntime, which is not installed. Install Toolbooth with"
                " Python 3.13, for which it has a build on macOS, Windows and Linux with glibc"
            )
        tokenizer = fetch(REPOSITORY, REVISION, *_TOKENIZER)
        weights = fetch(REPOSITORY, REVISION, *_WEIGHTS)
        with finish_before_exit():
            self._tokenizer = _open_tokenizer(tokenizer)
            self._session = _open_session(weights)

    def embed_documents(self, texts: Sequence[str]) -> Vector:
        # One at a time: an int8 model picks its scales per batch, so neighbours would shift a vector.
        return np.stack([self.embed_query(text) for text in texts])

    def embed_query(self, text: str) -> Vector:
        with finish_before_exit():
            ids = np.array([self._tokenizer.encode(text).ids], np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            (states,) = self._session.run(["last_hidden_state"], inputs)
        return np.asarray(states[0].mean(axis=0), np.float32)


def _open_tokenizer(path: Path) -> Any:
    from tokenizers import Tokenizer

    # The file pads and truncates to 128 tokens. Editing its JSON is the only way to change that
    # which works in both tokenizers 0.23 and 1.0.
    settings = json.loads(path.read_bytes())
    settings["padding"] = None
    settings["truncation"]["max_length"] = _MAX_TOKENS
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _open_session(path: Path) -> Any:
    import onnxruntime

    # Some Windows builds ignore the environment's switch.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    # Runs on the calling thread alone, which leaves the other cores to the gateway.
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
