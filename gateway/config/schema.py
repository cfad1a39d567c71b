"""What a configuration holds. Files use camelCase keys; Python uses the attribute names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidateAs,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
    model_validator,
)

from gateway.config import presets, values
from gateway.config.limits import Limits
from gateway.config.oauth import OAuthConfig
from gateway.config.section import (
    OptionalText,
    Origin,
    Patterns,
    Positive,
    Section,
    Switch,
    Text,
    Whole,
    blank_as_none,
    without_nulls,
)
from gateway.config.team import AuditConfig, AuthConfig, Rule
from gateway.config.variables import (
    PERSON,
    PERSON_DIR,
    inputs_as_personal,
    mentions_personal,
    person_variables_in,
    personal_names_in,
)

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


def _oauth_section(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Validate `oauth`, where true means an empty section. A plain union would report each error twice."""
    return False if value is False else validate({} if value is True else value)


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


class ServerConfig(Section):
    """One upstream server, with its variables unexpanded. Times are in milliseconds."""

    # Each of these four is checked against the ones before it, so their order matters.
    preset: Annotated[str, AfterValidator(_preset_name)] | None = None
    command: _OptionalPath = Field(default=None, repr=False)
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
        WrapValidator(_oauth_section),
    ] = None
    """The OAuth settings. False turns OAuth off; with None it starts when the server answers 401."""

    bare_variables: Switch = False
    disabled: Switch = False
    description: str = ""
    allow_tools: Patterns | None = None
    deny_tools: Patterns = ()
    read_only_tools: Patterns = ()
    always_load: Switch | Patterns = False
    exempt_from_deferral: Switch = False
    search_phrases: Mapping[str, Patterns] = Field(default_factory=dict)
    max_result_tokens: _ResultBudget | None = None
    isolation: Literal["user", "shared"] = "user"
    era: Literal["auto", "legacy"] = "auto"
    timeout: Positive = 300_000
    startup_timeout: Positive = 60_000
    # Node and uvicorn drop idle sockets after 5 s. A request that crosses the drop cannot be told from
    # one that ran, so it would have to fail.
    keep_alive_timeout: Positive = 4_000

    _origin: Origin = PrivateAttr(default=Origin())

    @property
    def origin(self) -> Origin:
        return self._origin

    def model_post_init(self, context: Any, /) -> None:
        if isinstance(context, Origin):
            self._origin = context

    @property
    def personal_secrets(self) -> tuple[str, ...]:
        """The names in `${user:NAME}`, which each person is asked for."""
        texts = (self.env if self.url is None else self.headers).values()
        return tuple(
            dict.fromkeys(name for text in texts for name in personal_names_in(inputs_as_personal(text)))
        )

    @property
    def person_variables(self) -> set[str]:
        """Which of `person:name` and `person:dir` the server is given."""
        return person_variables_in(self._texts_for_each_person())

    def _texts_for_each_person(self) -> tuple[str, ...]:
        return (*self.headers.values(),) if self.url else (self.cwd or "", *self.args, *self.env.values())

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, data: object) -> object:
        data = without_nulls(data)
        return presets.applied(data) if isinstance(data, Mapping) else data

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        in_oauth = self.oauth.templates() if self.oauth else ()
        elsewhere = [self.command, self.cwd, self.url, *self.args, *in_oauth]
        if any(mentions_personal(text or "") for text in elsewhere):
            raise ValueError('has ${user:NAME} outside "headers" and "env". Move it to one of those.')
        if any(
            len(re.findall(r"\$\{user:(?!-)", text)) != len(personal_names_in(text))
            for text in (*self.env.values(), *self.headers.values())
        ):
            raise ValueError("has a malformed personal secret. Write it as ${user:NAME}, with no default.")
        if self.oauth and self.url is None:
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
        if person_variables_in([self.command or "", self.url or "", *in_oauth]):
            raise ValueError('has ${person:...} outside "args", "env", "cwd" and "headers". Move it there.')
        if self.url and PERSON_DIR in used:
            raise ValueError('has ${person:dir}, a folder on this machine, but a "url". Remove it.')
        # A preset's folder is then the shared process's own.
        preset = presets.PRESETS.get(self.preset or "", {})
        written = set(self._texts_for_each_person()) - {preset.get("cwd"), *preset.get("args", ())}
        if self.isolation == "shared" and person_variables_in(written):
            raise ValueError('has ${person:...}, so it needs "isolation": "user".')
        return self

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        # A field that failed its own check is absent from `info.data`, and has been reported already.
        if url is None:
            if info.data.keys() >= {"preset", "command"} and info.data["command"] is None:
                raise ValueError('has neither "command" nor "url". Add the one that reaches the server.')
            return None
        if info.data.get("command"):
            raise ValueError('a server has either "command" or "url", not both. Remove one.')
        return url if "${" in url else values.server_url(url)

    @field_validator("transport")
    @classmethod
    def _settle_transport(cls, declared: values.Transport, info: ValidationInfo) -> values.Transport:
        if info.data.keys() >= {"preset", "command", "url"}:
            return values.transport_for(declared, info.data["url"])
        return declared

    @field_validator("isolation", "era", mode="before")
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
    limits: Limits = Limits()
    public_url: Annotated[
        Annotated[str, AfterValidator(values.public_url)] | None, BeforeValidator(blank_as_none)
    ] = None
    allowed_origins: tuple[Annotated[str, AfterValidator(values.origin)], ...] = ()
    auth: AuthConfig = AuthConfig(enabled=False)
    access: Mapping[str, Rule] | None = None
    audit: AuditConfig = AuditConfig()
    dashboard: DashboardConfig = DashboardConfig()
    max_result_tokens: _ResultBudget | None = None


class Config(Settings):
    """The merged settings. `files` are the config files they came from, weakest first."""

    files: tuple[Path, ...] = ()
    warnings: tuple[str, ...] = ()

    def result_budget(self, server: str) -> int:
        """The size in bytes above which this server's results are truncated. 0 is no limit."""
        own = self.servers[server].max_result_tokens if server in self.servers else 0
        return (self.max_result_tokens or 0 if own is None else own) * BYTES_PER_TOKEN
