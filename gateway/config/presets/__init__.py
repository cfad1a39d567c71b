"""Ready-made entries for well-known servers. `servers.toml` holds them."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

FOLDER = Path(__file__).parent

PRESETS: Mapping[str, Mapping[str, Any]] = tomllib.loads((FOLDER / "servers.toml").read_text("utf-8"))


def needs_own_client(preset: str | None) -> bool:
    """Whether the preset's provider lacks dynamic registration. Only such presets pin an issuer."""
    return "issuer" in PRESETS.get(preset or "", {}).get("oauth", {})


def of_url(url: object) -> str | None:
    """The preset whose server has the host of this URL."""
    for name, preset in PRESETS.items():
        if "url" in preset and str(url).strip().startswith(f"https://{urlsplit(preset['url']).netloc}/"):
            return name
    return None


def sets_cwd(preset: str | None, cwd: str | None) -> bool:
    """Whether an entry's `cwd` is its preset's."""
    return cwd is not None and cwd == PRESETS.get(preset or "", {}).get("cwd")


def option_in(args: Sequence[str], option: str) -> str | None:
    """The value of a server's option, written as `--option VALUE` or `--option=VALUE`."""
    words = [part for arg in args for part in arg.split("=", 1)]
    return words[words.index(option) + 1] if option in words[:-1] else None


def applied(entry: Mapping[str, Any]) -> Mapping[str, Any]:
    """The entry, as written in a file, on top of its preset. Objects merge, and deny lists add up."""
    preset = dict(PRESETS.get(str(entry.get("preset")).strip().lower(), {}))
    headers = entry.get("headers")
    if isinstance(headers, Mapping) and "authorization" in map(str.lower, headers):
        preset.pop("oauth", None)
    if "args" in preset:
        preset["args"] = [arg.replace("{presets}", str(FOLDER)) for arg in preset["args"]]
    merged = {**preset, **entry}
    for key, value in preset.items():
        if isinstance(value, Mapping) and entry.get(key) is True:
            merged[key] = value
        elif isinstance(value, Mapping) and isinstance(entry.get(key), Mapping):
            merged[key] = {**value, **{k: v for k, v in entry[key].items() if v is not None}}
    if "denyTools" in preset and isinstance(own := entry.get("denyTools"), list | tuple):
        merged["denyTools"] = [*own, *(tool for tool in preset["denyTools"] if tool not in own)]
    return merged
