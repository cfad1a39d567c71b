"""Translates the entries of opencode, Zed and Continue, whose shape differs from Claude Code's."""

import re
from collections.abc import Callable, Mapping

from gateway.config.dialects.draft import Draft
from gateway.config.schema import ServerConfig
from gateway.config.variables import name_from

_OPENCODE_VARIABLE = re.compile(r"(?<!\$)\{(?:env:(\w+)|(file:[^{}]+))\}")
_CONTINUE_VARIABLE = re.compile(r"\$\{\{\s*(?:secrets|inputs|env)\.([\w./-]+)\s*\}\}")
_DEFAULT_TIMEOUT = ServerConfig.model_fields["timeout"].default


def _opencode(draft: Draft) -> None:
    if isinstance(words := draft.keys.get("command"), list) and words and "args" not in draft.keys:
        draft.keys |= {"command": words[0]} | ({"args": words[1:]} if words[1:] else {})
    draft.rename("environment", "env")
    draft.drop("codemode", "protocol")
    draft.rewrite(lambda text: _OPENCODE_VARIABLE.sub(lambda found: f"${{{found[1] or found[2]}}}", text))
    if isinstance(timeout := draft.keys.get("timeout"), dict):
        del draft.keys["timeout"]
        to_start = max(timeout.get("startup"), timeout.get("catalog"), key=_number)
        ours = {"startupTimeout": to_start, "timeout": timeout.get("execution")}
        draft.keys |= {key: value for key, value in ours.items() if value is not None}
    elif draft.rename("timeout", "startupTimeout"):
        draft.notes.append(
            "its timeout became startupTimeout: opencode documents it as the time to list tools."
        )
        # People also raise it for slow calls.
        if _number(timeout) > _DEFAULT_TIMEOUT:
            draft.keys["timeout"] = timeout


def _number(value: object) -> float:
    return float(str(value)) if str(value).isdecimal() else 0


def _zed(draft: Draft) -> None:
    if isinstance(draft.keys.get("command"), dict):
        draft.keys |= draft.keys.pop("command")
        draft.rename("path", "command")
    if draft.keys.get("settings") is not None and not (draft.keys.get("command") or draft.keys.get("url")):
        draft.rename("settings", "extension")  # which validation explains
    elif draft.keys.pop("settings", None):
        draft.notes.append('its "settings" were left out: only a Zed extension reads them.')
    draft.drop("source", "remote")


def _continue(draft: Draft) -> None:
    def as_variable(match: re.Match[str]) -> str:
        return f"${{{match[1] if match[1].isidentifier() else name_from(match[1])}}}"

    draft.rewrite(lambda text: _CONTINUE_VARIABLE.sub(as_variable, text))
    draft.rename("connectionTimeout", "startupTimeout")
    draft.drop("faviconUrl", "serverName")
    if isinstance(options := draft.keys.get("requestOptions"), dict):
        del draft.keys["requestOptions"]
        if isinstance(options.get("headers"), dict):
            draft.add_to("headers", options.pop("headers"))
        if options:
            draft.notes.append(f"left out of requestOptions: {', '.join(options)}.")
    if isinstance(draft.keys.get("apiKey"), str):
        draft.add_to("headers", {"Authorization": f"Bearer {draft.keys.pop('apiKey')}"})


RESHAPE: Mapping[str | None, Callable[[Draft], None]] = {
    "opencode": _opencode,
    "zed": _zed,
    "continue": _continue,
}
