"""The sections `alerts` and `hooks`. Times are in milliseconds."""

import base64
import binascii
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gateway.config import values
from gateway.config.section import Positive, Section, Whole
from gateway.config.team import AccessPatterns, Expanded

SECRET_PREFIX = "whsec_"
_LEAST_SECRET_BYTES = 16


def key_in(secret: str) -> bytes:
    """The signing key in a secret: Base64 after the prefix of Standard Webhooks, or else the text itself."""
    try:
        is_encoded = secret.startswith(SECRET_PREFIX)
        return base64.b64decode(secret.removeprefix(SECRET_PREFIX) + "==") if is_encoded else secret.encode()
    except binascii.Error:
        raise ValueError(f"is not Base64 after {SECRET_PREFIX}. Copy it again.") from None


def _secret(secret: str) -> str:
    if len(key_in(secret)) < _LEAST_SECRET_BYTES:
        raise ValueError(f"must have at least {_LEAST_SECRET_BYTES} bytes. Use `openssl rand -hex 32`.")
    return secret


def _not_empty(entries: tuple[str, ...]) -> tuple[str, ...]:
    if not entries:
        raise ValueError("is empty, so the hook would never be asked. Fill it in, or remove the key.")
    return entries


class Webhook(Section):
    url: Annotated[Expanded, AfterValidator(values.web_url)] = Field(repr=False)
    secret: Annotated[Expanded, AfterValidator(_secret)] | None = Field(default=None, repr=False)
    """With None, the key is derived from the gateway's secret key."""
    timeout: Positive = 5_000
    retries: Whole = Field(default=0, ge=0, le=10)


class AlertsConfig(Webhook):
    retries: Whole = Field(default=5, ge=0, le=10)
    down_after: Positive = 120_000


class Hook(Webhook):
    on: Annotated[tuple[Literal["call", "result"], ...], AfterValidator(_not_empty)] = ("call", "result")
    tools: Annotated[AccessPatterns, AfterValidator(_not_empty)] = ("*",)
    on_failure: Literal["refuse", "allow"] = "refuse"
