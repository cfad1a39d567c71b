"""The settings of a stored server: how a form is read, and which of its values are secret."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from urllib.parse import urlsplit

from gateway.config.credentials import find_secrets

MASK = "\N{BULLET}" * 4
"""What a page and the table have in the place of a secret."""

SIGN_INS = {
    "auto": "None, or each person signs in if it asks",
    "oauth": "Each person signs in (OAuth)",
    "shared": "An admin signs in for everyone (OAuth)",
    "machine": "The gateway signs in as an app (client credentials)",
    "token": "One token for everyone",
    "personal": "Each person's own token",
}
WITH_OAUTH, WITH_HEADER = ("oauth", "shared", "machine"), ("token", "personal")

# Hosted servers put a key or a UUID in the path.
_KEY_IN_A_PATH = re.compile(r"(?<=/)(?:(?=[^/]*[0-9])[^/]{16,}|[^/]{24,})")


class Invalid(ValueError):
    """Settings that cannot be used. The message gives the cause and the fix, and quotes no value."""


@dataclass(frozen=True, repr=False)
class Settings:
    """The fields of the form, as text. Their names are stored, so renaming one takes a migration."""

    url: str = ""
    preset: str = ""
    description: str = ""
    transport: str = "auto"
    sign_in: str = "auto"
    header: str = ""
    """The header for a token. Blank is Authorization."""
    token: str = ""
    issuer: str = ""
    client_id: str = ""
    client_secret: str = ""
    scopes: str = ""
    headers: str = ""
    """Further headers, one `Name: value` a line."""
    allow_tools: str = ""
    deny_tools: str = ""
    read_only_tools: str = ""
    review: str = "report"

    @classmethod
    def of(cls, values: Mapping[str, str]) -> "Settings":
        """Read a form or a row. Fields that the chosen sign-in does not use are dropped."""
        given = {each.name: values.get(each.name, "").replace("\r\n", "\n").strip() for each in fields(cls)}
        if given["sign_in"] not in WITH_OAUTH:
            given |= {"issuer": "", "client_id": "", "client_secret": "", "scopes": ""}
        if given["sign_in"] not in WITH_HEADER:
            given["header"] = ""
        if given["sign_in"] != "token":
            given["token"] = ""
        return cls(**{name: text for name, text in given.items() if text})

    @property
    def header_lines(self) -> list[tuple[str, str]]:
        """The name and value on each line. A line without a colon is a value without a name."""
        lines = (line if ":" in line else f":{line}" for line in self.headers.split("\n") if line.strip())
        return [(name.strip(), value.strip()) for name, _, value in (line.partition(":") for line in lines)]

    def masked(self) -> "Settings":
        return replace(
            self,
            url=_masked_url(self.url),
            token=self.token and MASK,
            client_secret=self.client_secret and MASK,
            headers=_as_lines([(name, MASK) for name, _ in self.header_lines if name]),
        )

    def secrets(self) -> dict[str, str]:
        """The settings that `masked` changes."""
        masked = asdict(self.masked())
        return {name: value for name, value in asdict(self).items() if value != masked[name]}

    def differences(self, other: "Settings") -> list[str]:
        return [name for name, value in asdict(self).items() if value != getattr(other, name)]


def _as_lines(headers: list[tuple[str, str]]) -> str:
    return "\n".join(f"{name}: {value}" for name, value in headers)


def _masked_url(url: str) -> str:
    origin, path, query = re.split(r"(?s)^([^/?]*(?://[^/?]*)?)([^?]*)(.*)", url)[1:4]
    origin, path = re.sub(r"(?<![^/])[^/]*@", f"{MASK}@", origin), _KEY_IN_A_PATH.sub(MASK, path)
    for secret in find_secrets(variables={}, url=path):
        path = path.replace(secret, MASK)
    return origin + path + re.sub(r"(?<=[?&])([\w.-]+=)?[^&]+", rf"\1{MASK}", query)


def keys_in(url: str) -> set[str]:
    """The parts of a valid URL's path that are masked. A server may quote them in an error."""
    return set(_KEY_IN_A_PATH.findall(urlsplit(url).path))


def with_saved_secrets(form: Settings, saved: Settings) -> Settings:
    """Fill in the secrets that an edit leaves blank or masked. None follows a changed address."""
    url = saved.url if form.url == saved.masked().url else form.url

    def kept(typed: str, before: str, what: str, *, has_moved: bool = url != saved.url) -> str:
        if typed not in ("", MASK) or not before:
            return typed
        if MASK in before:
            raise Invalid(f"What was saved does not open with this gateway's key. Enter {what} again.")
        if has_moved:
            raise Invalid(f"A saved secret is never sent to a new address. Enter {what} again.")
        return before

    values = {name.lower(): value for name, value in saved.header_lines}
    headers = [
        (name, kept(value, values.get(name.lower(), ""), "the further headers' values"))
        for name, value in form.header_lines
    ]
    token = kept(form.token, saved.token, "the token") if form.sign_in == "token" else ""
    secret, has_moved = form.client_secret, (url, form.issuer) != (saved.url, saved.issuer)
    if form.client_id == saved.client_id:
        secret = kept(secret, saved.client_secret, "the client secret", has_moved=has_moved)
    return replace(form, url=url, token=token, client_secret=secret, headers=_as_lines(headers))


def origin_in(url: str) -> str:
    """The part of a valid URL that can go into the audit trail."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
