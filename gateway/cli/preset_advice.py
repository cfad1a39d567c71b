"""What `add` and `check` say about well-known servers, where an entry does less than it seems to."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from gateway.access.policy import matches
from gateway.config import Config, ServerConfig, presets
from gateway.config.team import readings

_SENTRY_RUNS_ANY = "execute_sentry_tool"


def before_connecting(entry: ServerConfig) -> str:
    """What a person should know on the provider's consent page."""
    if _provider(entry) != "sentry" or not _signs_in(entry):
        return ""
    return (
        "Sentry grants by the skills ticked on its consent page, whatever the scopes. "
        "To rule out writes, leave only Inspect Issues & Events ticked."
    )


def preset_warnings(config: Config, name: str) -> Iterator[str]:
    entry = config.servers[name]
    provider = None if entry.disabled else _provider(entry)
    if provider == "slack" and _signs_in(entry) and not (config.public_url or "").startswith("https:"):
        yield (
            f"{name}: Slack wants an https redirect URI, and this gateway's begins with http. Serve it "
            'behind HTTPS, and set "publicUrl".'
        )
    elif provider == "sentry" and _has_a_way_round(config, name):
        yield (
            f"{name}: {_SENTRY_RUNS_ANY} runs any of Sentry's tools by name, which gets round the limits "
            "that are set on its tools. Deny it too, and keep it out of readOnlyTools."
        )
    elif provider == "playwright" and _has_own_folder(entry):
        yield (
            f"{name}: with a cwd or an output folder of your own, everybody who may use the browser can "
            "upload the files in it. Remove it, and each person gets a private folder."
        )


def _provider(entry: ServerConfig) -> str | None:
    return entry.preset or presets.of_url(entry.url)


def _signs_in(entry: ServerConfig) -> bool:
    return entry.oauth is not False and "authorization" not in map(str.lower, entry.headers)


def _has_a_way_round(config: Config, name: str) -> bool:
    entry = config.servers[name]
    is_allowed = entry.allow_tools is None or matches(_SENTRY_RUNS_ANY, entry.allow_tools)
    if not is_allowed or matches(_SENTRY_RUNS_ANY, entry.deny_tools):
        return False
    denied_by_rules = (
        [tool for pattern in rule.deny for server, tool in readings(pattern) if fnmatchcase(name, server)]
        for rule in (config.access or {}).values()
    )
    return matches(_SENTRY_RUNS_ANY, entry.read_only_tools) or any(
        denied and not matches(_SENTRY_RUNS_ANY, denied) for denied in (entry.deny_tools, *denied_by_rules)
    )


def _has_own_folder(entry: ServerConfig) -> bool:
    in_args = presets.option_in(entry.args, "--output-dir")
    output = in_args or entry.env.get("PLAYWRIGHT_MCP_OUTPUT_DIR")
    return any(folder and not folder.startswith("${person:dir}") for folder in (entry.cwd, output))
