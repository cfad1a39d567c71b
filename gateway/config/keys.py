"""What to do about a key that the schema does not have.

An unknown key is an error unless it is listed here: a mistyped "denyTools" must not expose a tool.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from rapidfuzz import fuzz, process, utils

_COMMENTS = frozenset({"$comment", "_comment", "comment", "//"})


@dataclass(frozen=True)
class ForeignKeys:
    """The keys of other clients or versions that may turn up in one kind of section, by their treatment."""

    harmless: frozenset[str] = frozenset()
    warned: Mapping[str, str] = field(default_factory=dict)
    refused: Mapping[str, str] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)

    def ignores(self, key: str) -> bool:
        return key in self.harmless or key in _COMMENTS

    def meant_by(self, key: str, known: Collection[str]) -> str | None:
        return self.renamed.get(key) or nearest(key, known)

    def refusal(self, key: str, known: Collection[str]) -> str:
        if key in self.refused:
            return self.refused[key]
        if meant := self.meant_by(key, known):
            return f'unknown key. Did you mean "{meant}"?'
        return f"unknown key. Remove it, or use one of: {', '.join(known)}."


def nearest(key: str, known: Collection[str], at_least: int = 65) -> str | None:
    match = process.extractOne(
        key, list(known), scorer=fuzz.ratio, processor=utils.default_process, score_cutoff=at_least
    )
    return match[0] if match else None


def did_you_mean(name: str | None) -> str:
    """A sentence to append to a message, or nothing."""
    return f" Did you mean {name!r}?" if name else ""


TOP_LEVEL = ForeignKeys(
    harmless=frozenset({"$schema", "globalShortcut", "preferences", "warnings"}),
    renamed={"context_servers": "mcpServers"},
)

SERVER = ForeignKeys(
    harmless=frozenset(
        {"autoApprove", "alwaysAllow", "trust", "name", "icon", "gallery", "version", "dev", "required"}
        | {"default_tools_approval_mode", "supports_parallel_tool_calls", "omit_tools_from"}
    ),
    warned={
        "headersHelper": 'the gateway does not run it. If the server needs a token, send it in "headers".'
    },
    refused={
        "enabled": 'unknown key. Remove it, and write "disabled": true to turn a server off.',
        "auth": 'unknown key. A pre-registered client goes in "oauth", and a fixed token in "headers".',
        "extension": "a Zed extension provides this server. Add it by its own command or URL instead.",
        "uses": "names a block of Continue's hub, which is not fetched. Add it by its own command or URL.",
        "authProviderType": 'the gateway cannot sign in with Google\'s own credentials. Use "oauth".',
    },
    renamed={
        **dict.fromkeys(("transport", "transportType"), "type"),
        **dict.fromkeys(("serverUrl", "httpUrl", "baseUrl", "endpoint"), "url"),
        **dict.fromkeys(("includeTools", "enabledTools", "enabled_tools", "tools"), "allowTools"),
        **dict.fromkeys(("excludeTools", "disabledTools", "disallowedTools", "blockedTools"), "denyTools"),
        **dict.fromkeys(("openapi", "specUrl", "openapiUrl", "swagger"), "spec"),
        "disabled_tools": "denyTools",
        "arguments": "args",
        "cmd": "command",
        "environment": "env",
        "workingDirectory": "cwd",
    },
)

OAUTH = ForeignKeys(
    warned={
        "callbackPort": "has no effect. Register the redirect URI that `toolbooth serve` prints.",
        "authServerMetadataUrl": 'has no effect. Name the provider in "issuer" instead.',
    },
)
