"""Checks the changes that an admin makes to accounts, at the command line or in the console."""

import re
from collections.abc import Iterable
from functools import partial

from gateway.access.identity.admission import may_enter
from gateway.access.identity.user import USER_NAME
from gateway.config import AuthConfig
from gateway.store.database import Guard
from gateway.store.last_admin import keeping_an_admin

_JOINERS = re.compile("[\u200c\u200d]")


def is_printable(text: str) -> bool:
    """Like `str.isprintable`, but with the joiners that Persian, Indic scripts and emoji are written with."""
    return _JOINERS.sub("", text).isprintable()


def checked_name(name: str) -> str:
    if not USER_NAME.fullmatch(name):
        raise ValueError(
            "A name is up to 128 letters, digits and . @ + - _ and begins with a letter or a digit."
        )
    return name


def checked_groups(given: Iterable[str], how_to_list: str) -> list[str]:
    groups = sorted({group.strip() for group in given} - {""})
    if any("," in group and "=" not in group for group in groups):  # an LDAP name has commas, but also =
        raise ValueError(f"Give each group its own {how_to_list}, rather than a list with commas.")
    return groups


def described_account(groups: list[str], admin: bool, service: bool) -> str:
    """A new account, for the audit trail."""
    return f"groups: {groups}, admin: {admin}" + (", service: True" if service else "")


def keeping_admin(auth: AuthConfig | None) -> Guard:
    """Return the guard of the last admin. Without `auth`, the providers' allow lists cannot be applied."""
    return keeping_an_admin(partial(may_enter, auth) if auth else lambda account: not account.refusal)
