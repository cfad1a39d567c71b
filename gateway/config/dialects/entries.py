"""Translates other clients' keys for a server into ours."""

import re
from decimal import Decimal, DecimalException
from pathlib import Path

from gateway.config import home_paths, variables
from gateway.config.dialects import clients, launchers, oauth_keys
from gateway.config.dialects.draft import Draft, rewritten
from gateway.config.dialects.layouts import Layout

_SYNONYMS = {
    "transportType": "type",
    "transport": "type",
    "serverUrl": "url",
    "http_headers": "headers",
    "includeTools": "allowTools",
    "enabled_tools": "allowTools",
    "enabledTools": "allowTools",
    "startup_timeout_ms": "startupTimeout",
}
_DENY_LISTS = ("excludeTools", "disabledTools", "disabled_tools")
_CODEX_SECONDS = {"tool_timeout_sec": "timeout", "startup_timeout_sec": "startupTimeout"}
_COUNT_SECONDS = {"cline": "Cline", "zed": "Zed"}
_LONGEST_SECONDS = 3600
_DROPPED = {
    "envFile": "envFile belongs to one machine and was left out. Put its variables in a .env beside the "
    'configuration, and list them in "env" as "NAME": "${NAME}".',
    "sandboxEnabled": 'sandboxEnabled was left out. For the gateway\'s own sandbox, set "sandbox": true.',
}


def translate(draft: Draft, layout: Layout, file: Path, *, importing: bool, is_ours: bool) -> None:
    if reshape := clients.RESHAPE.get(layout.client):
        reshape(draft)
    _gemini_tool_arguments(draft)
    _rename_keys(draft)
    _codex_variables(draft)
    _timeouts(draft, layout.client)
    if layout.client == "codex" and draft.keys.get("url") is not None:
        draft.keys.setdefault("type", "http")
    draft.notes += [note for key, note in _DROPPED.items() if draft.keys.pop(key, None)]

    had_our_oauth = is_ours and "oauth" in draft.keys and layout.client != "gemini"
    if importing or not is_ours:
        launchers.split_command_line(draft)
    launchers.unwrap(draft)
    launchers.switch_off_if_this_gateway(draft, None if importing else file)
    oauth_keys.translate(draft)
    if importing or not had_our_oauth:
        oauth_keys.add_missing_issuer(draft)

    if importing:
        _home_paths(draft)
    if layout.client == "gemini":
        _gemini_variables(draft)
    _inputs_outside_secrets(draft, layout.input_defaults)


def _rename_keys(draft: Draft) -> None:
    if isinstance(nested := draft.keys.get("transport"), dict) and nested.keys().isdisjoint(draft.keys):
        draft.keys |= draft.keys.pop("transport")
    for theirs, ours in _SYNONYMS.items():
        draft.rename(theirs, ours)
    if draft.rename("httpUrl", "url"):
        draft.keys.setdefault("type", "http")
    for key in _DENY_LISTS:
        if isinstance(draft.keys.get(key), list):
            draft.extend("denyTools", draft.keys.pop(key))
    # Codex keeps approval settings under this key; others list the tools to offer.
    if isinstance(draft.keys.get("tools"), dict) or draft.keys.get("tools") == ["*"]:
        del draft.keys["tools"]
    draft.rename("tools", "allowTools")
    enabled = str(draft.keys.get("enabled")).strip().lower()
    if enabled in ("true", "false"):
        draft.keys["enabled"] = enabled == "false"
        draft.rename("enabled", "disabled")


def _codex_variables(draft: Draft) -> None:
    """Turn Codex's keys that name a variable, or hold a token, into `headers` and `env` entries."""
    keys = draft.keys
    if isinstance(keys.get("bearer_token_env_var"), str):
        draft.add_to("headers", {"Authorization": f"Bearer ${{{keys.pop('bearer_token_env_var').strip()}}}"})
    if isinstance(keys.get("bearer_token"), str):
        draft.add_to("headers", {"Authorization": f"Bearer {keys.pop('bearer_token')}"})
    if isinstance(keys.get("env_http_headers"), dict):
        draft.add_to("headers", {k: f"${{{name}}}" for k, name in keys.pop("env_http_headers").items()})
    if isinstance(keys.get("env_vars"), list):
        names = [item.get("name") if isinstance(item, dict) else item for item in keys.pop("env_vars")]
        draft.add_to("env", {str(name): f"${{{name}:-}}" for name in names})


def _timeouts(draft: Draft, client: str | None) -> None:
    for theirs, ours in _CODEX_SECONDS.items():
        if draft.rename(theirs, ours):
            draft.keys[ours] = _milliseconds(draft.keys[ours]) or draft.keys[ours]
    milliseconds = _milliseconds(draft.keys.get("timeout")) if client in _COUNT_SECONDS else None
    if milliseconds and milliseconds <= _LONGEST_SECONDS * 1000:
        draft.keys["timeout"] = milliseconds
        whose = _COUNT_SECONDS[str(client)]
        draft.notes.append(
            f"its timeout was read as seconds, as {whose} has it: {milliseconds} milliseconds."
        )


def _milliseconds(seconds: object) -> int | None:
    try:
        number = Decimal(str(seconds))
        return round(number * 1000) if 0 < number < 10**9 else None
    except DecimalException:
        return None


def _home_paths(draft: Draft) -> None:
    args, env = draft.keys.get("args"), draft.keys.get("env")
    if isinstance(args, list) and all(isinstance(arg, str) for arg in args):
        draft.keys["args"] = home_paths.args_with_home(str(draft.keys.get("command")), args)
    if isinstance(env, dict):
        texts = {name: value for name, value in env.items() if isinstance(value, str)}
        draft.keys["env"] = env | home_paths.env_with_home(texts)
    if changed := [key for key, before in (("args", args), ("env", env)) if draft.keys.get(key) != before]:
        draft.notes.append(
            f"the home folder in {' and '.join(changed)} became ${{userHome}}: no shell expands ~."
        )


def _gemini_tool_arguments(draft: Draft) -> None:
    """Reduce `run(ls)` to `run`. Gemini offers the whole tool for it, whatever is in the brackets."""
    tools = draft.keys.get("includeTools")
    if isinstance(tools, list) and (names := rewritten(tools, lambda tool: tool.partition("(")[0])) != tools:
        draft.keys["includeTools"] = names
        draft.notes.append(
            "the brackets in includeTools were left out. As in Gemini, they limit no arguments."
        )


def _gemini_variables(draft: Draft) -> None:
    if "env" in draft.keys:
        draft.keys["env"] = rewritten(draft.keys["env"], lambda text: re.sub(r"^%(\w+)%$", r"${\1}", text))
    if rewritten(draft.keys, variables.with_braces) != draft.keys:
        draft.keys.setdefault("bareVariables", True)


def _inputs_outside_secrets(draft: Draft, defaults: dict[str, str]) -> None:
    """Turn VS Code's inputs into variables. Those in `headers` and `env` stay, as personal secrets."""

    def as_variable(match: re.Match[str]) -> str:
        name = variables.name_from(match[1])
        if (note := f"{match[0]} became the variable {name}, the same for everybody.") not in draft.notes:
            draft.notes.append(note)
        return f"${{{name}:-{defaults[match[1]]}}}" if match[1] in defaults else f"${{{name}}}"

    for key in ("command", "args", "cwd", "url", "oauth"):
        if key in draft.keys:
            draft.keys[key] = rewritten(draft.keys[key], lambda text: variables.INPUT.sub(as_variable, text))
