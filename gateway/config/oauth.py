"""A server's `oauth` section: how the gateway gets tokens for it."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gateway.config import values
from gateway.config.section import OptionalText, Section, Switch, Text

# Parameters that the OAuth flow sets itself. Overriding one would break the flow, or undo PKCE.
_RESERVED_PARAMETERS = frozenset(
    "client_id client_secret code code_challenge code_challenge_method code_verifier grant_type "  # noqa: SIM905
    "redirect_uri refresh_token resource response_type scope state".split()
)


def _scope_list(value: object) -> object:
    """Split scopes at spaces and commas: Claude Code writes one string, and GitHub's docs use commas."""
    parts = [value] if isinstance(value, str) else value
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        return value
    return list(dict.fromkeys(" ".join(parts).replace(",", " ").split()))


def _extra_parameters(parameters: Mapping[str, str]) -> Mapping[str, str]:
    if reserved := sorted(_RESERVED_PARAMETERS & parameters.keys()):
        raise ValueError(f'cannot set {reserved[0]}. Remove it; "scopes" and "resource" are keys of "oauth".')
    return parameters


def _address(url: str) -> str:
    return url if "${" in url else values.secure_url(url)


def _document_address(url: str) -> str:
    if not re.fullmatch(r"https://[^/@#\s]+/[^#\s]+", url):
        raise ValueError("must be an https address with a path.")
    return url


def _resource(value: object) -> object:
    if value is not False and not (isinstance(value, str) and re.fullmatch(r"[^#\s]+", value)):
        raise ValueError("must be the server's identifier at its provider, or false to send none.")
    return value


_Parameters = Annotated[Mapping[str, Text], AfterValidator(_extra_parameters)]


class OAuthConfig(Section):
    """A server's OAuth settings. Variables stay as written until `filled_in` expands them."""

    issuer: Annotated[str, AfterValidator(_address)] | None = None
    client_id: OptionalText = None
    client_secret: OptionalText = Field(default=None, repr=False)
    private_key: OptionalText = Field(default=None, repr=False)
    scopes: Annotated[tuple[str, ...], BeforeValidator(_scope_list)] | None = None
    grant: Literal["authorization_code", "client_credentials"] = "authorization_code"
    shared: Switch = False
    registration: Literal["auto", "dynamic", "metadata_document"] = "auto"
    client_metadata_url: Annotated[str, AfterValidator(_document_address)] | None = None
    resource: Annotated[str | Literal[False], BeforeValidator(_resource)] | None = None
    authorization_params: _Parameters = Field(default_factory=dict, repr=False)
    token_params: _Parameters = Field(default_factory=dict, repr=False)
    token_endpoint_auth_method: Literal["client_secret_basic", "client_secret_post"] | None = None
    assume_pkce: Switch = False
    skip_issuer_check: Switch = False

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        has_proof = self.client_secret or self.private_key
        if self.client_secret and self.private_key:
            raise ValueError('has both "clientSecret" and "privateKey". Remove one.')
        if has_proof and not self.client_id:
            raise ValueError('has a secret but no "clientId". Add it.')
        if (has_proof or self.token_params) and not self.issuer:
            raise ValueError(
                'needs "issuer", or else the server could choose who receives your secret. '
                "Add the issuer that the client is registered with."
            )
        if self.grant == "client_credentials" and not has_proof:
            raise ValueError('needs "clientId" and "clientSecret" for client_credentials. Add them.')
        if self.client_id and self.registration != "auto":
            raise ValueError('has both "clientId" and "registration". Remove one.')
        return self

    @property
    def is_for_everyone(self) -> bool:
        return self.shared or self.grant == "client_credentials"

    def templates(self) -> Iterator[str]:
        """The section's strings that may hold variables."""
        yield from (getattr(self, name) or "" for name in _TEXTS)
        yield from (text for name in _MAPPINGS for text in getattr(self, name).values())

    def filled_in(self, expand: Callable[[str], str]) -> Self:
        texts = {name: expand(getattr(self, name) or "").strip() or None for name in _TEXTS}
        mappings = {name: {k: expand(text) for k, text in getattr(self, name).items()} for name in _MAPPINGS}
        return self.model_copy(update={**texts, **mappings})


_TEXTS = ("issuer", "client_id", "client_secret", "private_key")
_MAPPINGS = ("authorization_params", "token_params")
