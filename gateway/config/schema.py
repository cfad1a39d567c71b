"""What a configuration holds. Files use camelCase keys; Python uses the attribute names."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidateAs,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from gateway.config import presets, values
from gateway.config.limits import MIB, Limits
from gateway.config.located import Located
from gateway.config.oauth import OAuthConfig
from gateway.config.sandbox import SandboxSetting
from gateway.config.section import (
    OptionalText,
    Patterns,
    Positive,
    Section,
    Switch,
    Text,
    Whole,
    blank_as_none,
    section_or_switch,
    without_nulls,
)
from gateway.config.team import AuditConfig, AuthConfig, Rule, SetName, ToolSet, patterns_without_a_server
from gateway.config.tool_rules import ToolRule
from gateway.config.variables import (
    PERSON,
    PERSON_DIR,
    inputs_as_personal,
    mentions_personal,
    person_variables_in,
    personal_names_in,
)
from gateway.config.webhooks import AlertsConfig, Hook

LEAST_RESULT_TOKENS = 200
BYTES_PER_TOKEN = 4

DASHBOARD = "dashboard"
"""The name of the built-in server."""


def _preset_name(name: str) -> str:
    if (name := name.strip().lower()) not in presets.PRESETS:
        raise ValueError(f"is not a preset. Use one of: {', '.join(presets.PRESETS)}.")
    return name


def _result_budget(tokens: int) -> int:
    if tokens != 0 and tokens < LEAST_RESULT_TOKENS:
        raise ValueError(f"must be at least {LEAST_RESULT_TOKENS}, or 0 for no limit.")
    return tokens


_OptionalPath = Annotated[
    Annotated[str, AfterValidator(values.file_path)] | None, BeforeValidator(blank_as_none)
]
_ResultBudget = Annotated[Whole, AfterValidator(_result_budget)]
_ProcessText = Annotated[Text, AfterValidator(values.process_text)]
_Environment = Annotated[
    Mapping[Annotated[str, AfterValidator(values.variable_name)], _ProcessText],
    BeforeValidator(without_nulls),
]
_Headers = Annotated[
    Mapping[
        Annotated[str, AfterValidator(values.header_name)],
        Annotated[Text, AfterValidator(values.header_value)],
    ],
    BeforeValidator(without_nulls),
    AfterValidator(values.distinct_headers),
]


class ServerConfig(Located):
    """One upstream server, with its variables unexpanded. Times are in milliseconds."""

    # Each of these five is checked against the ones before it, so their order matters.
    preset: Annotated[str, AfterValidator(_preset_name)] | None = None
    command: _OptionalPath = Field(default=None, repr=False)
    spec: OptionalText = Field(default=None, repr=False)
    """The file or the URL of a REST API's OpenAPI document. With it, `url` is optional."""
    url: OptionalText = Field(default=None, repr=False, validate_default=True)
    transport: Annotated[values.Transport, BeforeValidator(values.transport_name)] = Field(
        default="auto", validation_alias="type", validate_default=True
    )

    args: tuple[_ProcessText, ...] = Field(default=(), repr=False)
    env: _Environment = Field(default_factory=dict, repr=False)
    cwd: _OptionalPath = Field(default=None, repr=False)
    headers: _Headers = Field(default_factory=dict, repr=False)
    oauth: Annotated[
        OAuthConfig | Literal[False] | None,
        ValidateAs(OAuthConfig, lambda section: section),
        WrapValidator(section_or_switch),
    ] = None
    """The OAuth settings. False turns OAuth off; with None it starts when the server answers 401."""

    bare_variables: Switch = False
    disabled: Switch = False
    description: str = ""
    allow_tools: Patterns | None = None
    deny_tools: Patterns = ()
    read_only_tools: Patterns = ()
    tool_rules: Mapping[Annotated[str, AfterValidator(str.strip)], ToolRule] = Field(default_factory=dict)
    review: Literal["report", "hold"] = "report"
    always_load: Switch | Patterns = False
    exempt_from_deferral: Switch = False
    search_phrases: Mapping[str, Patterns] = Field(default_factory=dict)
    max_result_tokens: _ResultBudget | None = None
    isolation: Literal["user", "shared"] = "user"
    sandbox: SandboxSetting = None
    """With None, the top-level setting holds."""
    era: Literal["auto", "legacy"] = "auto"
    timeout: Positive = 300_000
    startup_timeout: Positive = 60_000
    # Node and uvicorn drop idle sockets after 5 s. A request that crosses the drop cannot be told from
    # one that ran, so it would have to fail.
    keep_alive_timeout: Positive = 4_000

    @property
    def is_remote(self) -> bool:
        return self.url is not None or self.spec is not None

    @property
    def lists_alike_for_all(self) -> bool:
        """Whether its tools are known to depend on nobody's account, as those of a document do not."""
        return self.spec is not None

    @property
    def personal_secrets(self) -> tuple[str, ...]:
        """The names in `${user:NAME}`, which each person is asked for."""
        texts = (self.headers if self.is_remote else self.env).values()
        return tuple(
            dict.fromkeys(name for text in texts for name in personal_names_in(inputs_as_personal(text)))
        )

    @property
    def person_variables(self) -> set[str]:
        """Which of `person:name` and `person:dir` the server is given."""
        return person_variables_in(self._texts_for_each_person())

    def _texts_for_each_person(self) -> tuple[str, ...]:
        if self.is_remote:
            return (*self.headers.values(),)
        return (self.cwd or "", *self.args, *self.env.values())

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: object) -> object:
        data = without_nulls(data)
        return presets.applied(data) if isinstance(data, Mapping) else data

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        in_oauth = self.oauth.templates() if self.oauth else ()
        elsewhere = [self.command, self.cwd, self.url, self.spec, *self.args, *in_oauth]
        if any(mentions_personal(text or "") for text in elsewhere):
            raise ValueError('has ${user:NAME} outside "headers" and "env". Move it to one of those.')
        if any(
            len(re.findall(r"\$\{user:(?!-)", text)) != len(personal_names_in(text))
            for text in (*self.env.values(), *self.headers.values())
        ):
            raise ValueError("has a malformed personal secret. Write it as ${user:NAME}, with no default.")
        # Accounts are bound to an address, so that must not be one that an edit of the document can change.
        has_address = self.url or re.match("https?://", self.spec or "")
        if self.spec and not has_address and (self.oauth or self.personal_secrets):
            raise ValueError("takes people's credentials, so it needs a \"url\". Add the API's address.")
        if self.oauth and not self.is_remote:
            raise ValueError('has "oauth", which needs a "url". Give a launched server its token in "env".')
        if self.oauth and "authorization" in map(str.lower, self.headers):
            raise ValueError('has both "oauth" and an Authorization header. Remove one.')
        if self.oauth and self.oauth.is_for_everyone and self.personal_secrets:
            raise ValueError("has both an account for everyone and personal secrets. Use one kind.")
        is_personal = self.personal_secrets or (self.oauth and not self.oauth.is_for_everyone)
        if is_personal and self.isolation == "shared":
            raise ValueError('takes each person\'s own credentials, so it needs "isolation": "user".')
        return self

    @model_validator(mode="after")
    def _check_person_variables(self) -> Self:
        used, in_oauth = self.person_variables, self.oauth.templates() if self.oauth else ()
        if not used <= {*PERSON}:
            raise ValueError("has an unknown ${person:...}. Write ${person:name} or ${person:dir}.")
        if person_variables_in([self.command or "", self.url or "", self.spec or "", *in_oauth]):
            raise ValueError('has ${person:...} outside "args", "env", "cwd" and "headers". Move it there.')
        if self.is_remote and PERSON_DIR in used:
            raise ValueError('has ${person:dir}, a folder on this machine, but a "url". Remove it.')
        # A preset's folder is then the shared process's own.
        preset = presets.PRESETS.get(self.preset or "", {})
        written = set(self._texts_for_each_person()) - {preset.get("cwd"), *preset.get("args", ())}
        if self.isolation == "shared" and person_variables_in(written):
            raise ValueError('has ${person:...}, so it needs "isolation": "user".')
        return self

    @field_validator("spec")
    @classmethod
    def _check_spec(cls, spec: str | None, info: ValidationInfo) -> str | None:
        if spec and info.data.get("command"):
            raise ValueError('a server has either "command" or "spec", not both. Remove one.')
        return spec if spec is None or "${" in spec else values.document_place(spec)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        # A field that failed its own check is absent from `info.data`, and has been reported already.
        if url is None:
            is_sound = info.data.keys() >= {"preset", "command", "spec"}
            if is_sound and info.data["command"] is None and info.data["spec"] is None:
                raise ValueError('has neither "command" nor "url". Add the one that reaches the server.')
            return None
        if info.data.get("command"):
            raise ValueError('a server has either "command" or "url", not both. Remove one.')
        if "${" in url:
            return url
        return values.web_url(url) if info.data.get("spec") else values.server_url(url)

    @field_validator("transport")
    @classmethod
    def _settle_transport(cls, declared: values.Transport, info: ValidationInfo) -> values.Transport:
        if info.data.keys() >= {"preset", "command", "spec", "url"}:
            return values.transport_for(declared, info.data["url"], info.data["spec"])
        return declared

    @field_validator("isolation", "era", "review", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value


class ToolSearchConfig(Section):
    """Deferral and search. `model` is a hub name, a folder or "keyword"; None is the default model."""

    enabled: Switch = True
    max_results: Whole = Field(default=5, ge=1, le=50)
    inline_budget: Whole = Field(default=1500, ge=0)
    max_description_length: Whole = Field(default=4000, ge=1000)
    max_name_length: Whole = Field(default=50, ge=32, le=128)
    model: _OptionalPath = None
    learn: Switch = True


class ScriptsConfig(Section):
    """The script tools, and the limits of one script. Times are in milliseconds."""

    enabled: Switch = True
    timeout: Positive = 50_000  # clients give up at 60 s
    max_cpu_time: Positive = 5_000
    max_memory_bytes: Whole = Field(default=128 * MIB, ge=MIB)
    max_calls: Positive = 500
    max_parallel_calls: Positive = 10
    max_output_tokens: Whole = Field(default=8_000, ge=LEAST_RESULT_TOKENS)  # Codex cuts at about 10,000
    max_running: Positive = 50
    max_running_per_user: Positive = 5


class DashboardConfig(Section):
    enabled: Switch = True
    probe_urls: Mapping[str, Annotated[str, AfterValidator(values.web_url)]] = Field(
        default_factory=dict, repr=False
    )
    """Further addresses that the `health` tool may probe, by the name that it shows for each."""


class Settings(Section):
    """The settings of one config file."""

    servers: Mapping[Annotated[str, Field(min_length=1)], ServerConfig] = Field(
        default_factory=dict, validation_alias="mcpServers"
    )
    tool_search: ToolSearchConfig = ToolSearchConfig()
    scripts: ScriptsConfig = ScriptsConfig()
    sandbox: SandboxSetting = None
    limits: Limits = Limits()
    public_url: Annotated[
        Annotated[str, AfterValidator(values.public_url)] | None, BeforeValidator(blank_as_none)
    ] = None
    allowed_origins: tuple[Annotated[str, AfterValidator(values.origin)], ...] = ()
    auth: AuthConfig = AuthConfig(enabled=False)
    access: Mapping[str, Rule] | None = None
    tool_sets: Mapping[SetName, ToolSet] = Field(default_factory=dict)
    alerts: AlertsConfig | None = None
    hooks: tuple[Hook, ...] = ()
    audit: AuditConfig = AuditConfig()
    dashboard: DashboardConfig = DashboardConfig()
    max_result_tokens: _ResultBudget | None = None

    def unmatched_patterns(self) -> Iterator[str]:
        """A warning for each pattern, of an access rule, a tool set or a hook, that matches no server."""
        servers = [*self.servers, DASHBOARD]
        for key, rules in (("access", self.access or {}), ("toolSets", self.tool_sets)):
            for name, rule in rules.items():
                yield from patterns_without_a_server(f"{key}.{name}", (*rule.allow, *rule.deny), servers)
        for hook in self.hooks:
            yield from patterns_without_a_server("hooks", hook.tools, servers)


class Config(Settings):
    """The merged settings. `files` are the config files they came from, weakest first."""

    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()

    def secrets(self) -> set[str]:
        """The secrets outside the servers' entries. A webhook's address is one."""
        webhooks = [*self.hooks, *filter(None, [self.alerts])]
        return self.auth.secrets() | {text for each in webhooks for text in (each.url, each.secret) if text}

    def result_budget(self, server: str) -> int:
        """The size in bytes above which this server's results are truncated. 0 is no limit."""
        own = self.servers[server].max_result_tokens if server in self.servers else 0
        return (self.max_result_tokens or 0 if own is None else own) * BYTES_PER_TOKEN

    @property
    def output_budget(self) -> int:
        """The size in bytes above which a script's output is truncated."""
        tokens = self.scripts.max_output_tokens
        return min(tokens, self.max_result_tokens or tokens) * BYTES_PER_TOKEN
