"""One server's versions, and every decision about them. Does no I/O.

People can be shown different definitions, so a name can have several accepted versions at once. Each has an
*owner*, in whose listing it is. One person's version is never served to another in the place of a held one.
"""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from typing import Literal, NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from adapters.protocol.jsonrpc import JsonObject
from adapters.turns import Work
from gateway.catalog.annotations import says_read_only
from gateway.catalog.review.meaning import INSTRUCTIONS, digest

COMMON, SEVERAL = "", "*"
"""The owners that are not one person: the common listing, and more than one person's."""
REMOVED = ""
"""The digest of a tool's absence from the common listing."""

_MOST_WRITERS = 50_000
_NAMES_PER_STEP = 50


class Version(Struct, frozen=True, array_like=True, gc=False):
    """The order of the fields is part of the stored format."""

    digest: str
    status: Literal["baseline", "accepted", "former", "pending"]
    """A former version was replaced by an accepted one. A person's older connection may still list it."""
    owner: str
    read_only: bool


Versions = tuple[Version, ...]


class Ledger(Struct, frozen=True):
    """The names of the fields are part of the stored format."""

    versions: dict[str, Versions] = field(default_factory=dict)
    """Each name's versions, oldest first. A digest can be there twice: accepted, and pending for others."""
    baselined: frozenset[str] = frozenset()
    """The owners whose first listing has been seen."""
    writers: frozenset[str] = frozenset()
    """The tools seen as not read-only, outside a person's baseline, since that mark was last accepted."""
    shown: str = ""
    """The `pending_id` that `toolbooth review` last showed."""
    accepted: str = ""
    """The `pending_id` that was last accepted."""


class Sighting(NamedTuple):
    """A listing of tools that has just been read."""

    owner: str
    baseline_of: str
    """The owner, if the server can tell them from others, and else `COMMON`."""
    definitions: Mapping[str, JsonObject]
    before: Mapping[str, JsonObject]
    """What the same connection listed last, if that is known."""
    is_whole: bool
    """Whether every page came, so that a tool which is not there has been removed."""


def after_sighting(ledger: Ledger, seen: Sighting) -> Work[Ledger]:
    """Return the ledger with what is new in a listing, or the same object if nothing is."""
    changed: dict[str, Versions] = {}
    writers = set()
    is_first = seen.baseline_of not in ledger.baselined
    for count, (name, definition) in enumerate(seen.definitions.items(), start=1):
        if count % _NAMES_PER_STEP == 0:
            yield
        known, listed = ledger.versions.get(name, ()), digest(definition)
        if len(known) == 1 and known[0].digest == listed and _is_settled_for(known[0], seen.owner):
            continue
        new = Version(listed, "pending", seen.owner, says_read_only(definition))
        if (versions := _with_listed(known, new, name, seen, is_first, name in ledger.writers)) != known:
            changed[name] = versions
            is_news = any(v.digest == listed and _is_for_all(v) for v in versions if v not in known)
            if is_news and not new.read_only and name != INSTRUCTIONS:
                writers.add(name)
    absent = ledger.versions.keys() - seen.definitions.keys() if seen.is_whole else ()
    for count, name in enumerate(absent, start=1):
        if count % _NAMES_PER_STEP == 0:
            yield
        if (versions := _without_listed(ledger.versions[name], seen.owner)) != ledger.versions[name]:
            changed[name] = versions
    is_baseline = is_first and (seen.is_whole or bool(seen.definitions.keys() - {INSTRUCTIONS}))
    if not changed and not is_baseline:
        return ledger
    baselined = ledger.baselined | {seen.baseline_of} if is_baseline else ledger.baselined
    return _with(replace(ledger, baselined=baselined, writers=ledger.writers | writers), changed)


def _is_settled_for(version: Version, owner: str) -> bool:
    is_theirs = version.owner in (COMMON, owner) or (
        version.status == "accepted" and version.owner == SEVERAL
    )
    return is_theirs and version.status in ("baseline", "accepted")


def _is_for_all(version: Version) -> bool:
    return version.status == "pending" or (version.status == "baseline" and version.owner == COMMON)


def _with_listed(
    known: Versions, new: Version, name: str, seen: Sighting, is_first: bool, is_writer: bool
) -> Versions:
    """Return a name's versions, now that an owner lists `new`."""
    owner = seen.owner
    versions = _without_pending(known, owner, but=new.digest)
    same = [each for each in versions if each.digest == new.digest]
    if pending := next((each for each in same if each.status == "pending"), None):
        return _swapped(versions, pending, replace(pending, owner=COMMON)) if owner == COMMON else versions
    if not same:
        if not is_first or any(each.owner == seen.baseline_of for each in versions):
            return (*versions, new)
        is_doubted = new.read_only and (is_writer or _has_writing(versions))
        return (*versions, replace(new, status="baseline", owner=seen.baseline_of), *([new] * is_doubted))
    [version] = same
    had = None if is_first else _had(versions, version, name, seen)
    if (new.read_only and is_writer) or _is_a_change(had, version, owner):
        return (*versions, new)
    if version.status == "former" or version.owner in (COMMON, owner):
        return versions
    if owner == COMMON:
        versions = tuple(replace(v, status="former") if _is_current(v, COMMON) else v for v in versions)
    return _swapped(versions, version, replace(version, owner=COMMON if owner == COMMON else SEVERAL))


def _had(versions: Versions, listed: Version, name: str, seen: Sighting) -> Version | None:
    """Return the version that the owner had before this listing, as far as that is known."""
    if name in seen.before:
        before = digest(seen.before[name])
        if had := next((each for each in versions if each.digest == before), None):
            return had
    # A version that only one other person has had cannot be the one that this owner shared with others.
    may_have_had_it = listed.owner in (SEVERAL, COMMON, seen.owner)
    owners = (seen.owner,) if may_have_had_it else (seen.owner, COMMON, SEVERAL)
    return next((each for whose in owners for each in reversed(versions) if _is_current(each, whose)), None)


def _is_a_change(had: Version | None, listed: Version, owner: str) -> bool:
    """Whether a version that is known, and not pending, is a change for this owner all the same."""
    if had is None or had.digest == listed.digest:
        return listed.status == "former" and owner == COMMON
    if listed.status == "baseline":  # or a newcomer's first listing would accept a change for everybody
        return listed.owner not in (COMMON, owner)
    is_newly_read_only = listed.read_only and not had.read_only and had.status != "former"
    return listed.status == "former" or (is_newly_read_only and had.owner != COMMON)


def _has_writing(versions: Versions) -> bool:
    return any(not each.read_only and each.status != "former" and each.digest != REMOVED for each in versions)


def may_be_read_only(ledger: Ledger, name: str, listed: str) -> bool:
    """Whether the server's mark on this version counts."""
    versions = ledger.versions.get(name, ())
    return name not in ledger.writers and not (_is_unsettled(versions, listed) and _has_writing(versions))


def _without_listed(known: Versions, owner: str) -> Versions:
    """Return a name's versions, now that an owner lacks it. Only the common listing can remove a tool."""
    versions = _without_pending(known, owner, but=REMOVED)
    is_removed = owner == COMMON and any(_is_current(each, COMMON) for each in versions)
    is_new = is_removed and all(each.digest != REMOVED for each in versions)
    return (*versions, Version(REMOVED, "pending", COMMON, False)) if is_new else versions


def _without_pending(versions: Versions, owner: str, *, but: str) -> Versions:
    return tuple(v for v in versions if v.status != "pending" or v.owner != owner or v.digest == but)


def _swapped(versions: Versions, old: Version, new: Version) -> Versions:
    return tuple(new if each is old else each for each in versions)


def _is_current(version: Version, owner: str) -> bool:
    return version.owner == owner and version.status in ("baseline", "accepted")


def _with(ledger: Ledger, changed: dict[str, Versions]) -> Ledger:
    versions = {**ledger.versions, **changed}
    for name in [name for name, each in changed.items() if not each]:
        del versions[name]
    # Only a server that invents names without end gets this far.
    writers = ledger.writers.intersection(versions) if len(ledger.writers) > _MOST_WRITERS else ledger.writers
    return replace(ledger, versions=versions, writers=writers)


def accepted_for(versions: Versions, owner: str) -> Version | None:
    """Return the version that a pending one of this owner's would replace."""
    for whose in (owner, COMMON):
        if current := [each for each in versions if _is_current(each, whose)]:
            return current[-1]
    shared = [each for each in versions if _is_current(each, SEVERAL)]
    return shared[0] if len(shared) == 1 else None


def _is_unsettled(versions: Versions, listed: str) -> bool:
    statuses = [each.status for each in versions if each.digest == listed]
    return not statuses or "pending" in statuses


def is_held(versions: Versions, listed: str, owner: str) -> bool:
    """Whether "hold" keeps a version from its owner. A former one is held once they have its successor."""
    is_former = any(each.digest == listed and each.status == "former" for each in versions)
    is_replaced = is_former and any(_is_current(v, whose) for v in versions for whose in (owner, COMMON))
    return is_replaced or _is_unsettled(versions, listed)


def pending(ledger: Ledger) -> Iterator[tuple[str, Version]]:
    for name, versions in ledger.versions.items():
        for version in versions:
            if version.status == "pending":
                yield name, version


def digests(ledger: Ledger) -> set[str]:
    """The digests of all the definitions that the ledger refers to."""
    return {version.digest for versions in ledger.versions.values() for version in versions} - {REMOVED}


def pending_id(ledger: Ledger) -> str:
    """A short name for all that is pending, or "" if nothing is."""
    parts = sorted((name, version.digest) for name, version in pending(ledger))
    return sha256(repr(parts).encode()).hexdigest()[:16] if parts else ""


def after_accepting(ledger: Ledger) -> Ledger:
    changed: dict[str, Versions] = {}
    for name, new in pending(ledger):
        versions = changed.get(name, ledger.versions[name])
        old = accepted_for(ledger.versions[name], new.owner)
        # The common listing keeps its version until it changes too.
        if old and (old.owner != COMMON or new.owner == COMMON):
            versions = _swapped(versions, old, replace(old, status="former"))
        owner = old.owner if old and old.digest == new.digest else new.owner
        accepted = () if new.digest == REMOVED else (replace(new, status="accepted", owner=owner),)
        changed[name] = (*(each for each in versions if each.digest != new.digest), *accepted)
    cleared = {name for name, version in pending(ledger) if version.read_only}
    done = replace(ledger, writers=ledger.writers - cleared, shown="", accepted=pending_id(ledger))
    return _with(done, changed)
