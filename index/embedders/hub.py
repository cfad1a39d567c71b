"""Fetches known files from the Hugging Face hub, into its usual cache."""

import hashlib
from pathlib import Path
from typing import Any

from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache
from huggingface_hub.utils.tqdm import tqdm

from index.embedders.base import EmbedderError


class _ProgressBar(tqdm):
    """A progress bar that is drawn even when stderr is no terminal, so that a log explains the wait."""

    def __init__(self, *args: Any, **options: Any) -> None:
        options |= {"disable": False, "desc": "Downloading the search model"}
        super().__init__(*args, **options)  # type: ignore[no-untyped-call]


def fetch(repository: str, revision: str, filename: str, sha256: str) -> Path:
    """The path of the verified file. Downloads it only if the cache lacks an undamaged copy."""
    cached = try_to_load_from_cache(repository, filename, revision=revision)
    if isinstance(cached, str) and file_digest(Path(cached)) == sha256:
        return Path(cached)
    try:
        # The download retries an unreachable hub for half a minute; this finds out at once.
        get_hf_file_metadata(hf_hub_url(repository, filename, revision=revision))
        path = hf_hub_download(
            repository,
            filename,
            revision=revision,
            force_download=isinstance(cached, str),
            tqdm_class=_ProgressBar,
        )
    except Exception as error:
        raise EmbedderError(f"cannot download {filename} of {repository}: {error}") from error
    if file_digest(Path(path)) != sha256:
        raise EmbedderError(f"the downloaded {filename} of {repository} does not match its checksum")
    return Path(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
