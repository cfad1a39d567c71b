"""The registry: the only record of which servers exist. A reload replaces it whole."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from gateway.access.identity import GATEWAY, LOCAL_USER
from gateway.config import Config, ExpandedServer, ExpansionError, ServerConfig, expand_server
from gateway.config.built_in import is_built_in, with_dashboard
from gateway.config.current import CurrentConfig
from gateway.config.variables import PERSON_DIR
from gateway.upstream import names
from gateway.upstream.folders import PrivateFolders
from gateway.upstream.requirements import AuthRequirements, requirements_of
from gateway.upstream.sandbox.settings import Sandbox, sandboxes_of
from gateway.upstream.stored import StoredEntry
from gateway.upstream.stored.settings import keys_in


@dataclass(frozen=True)
class InProcess:
    """The address of a server that runs inside the gateway."""

    name: str


@dataclass(frozen=True)
class ConnectionSpec:
    """All that a connection depends on. A reload restarts a server if its spec changes, and only then."""

    address: ExpandedServer | InProcess | str
    """Where the server is, or a text that says why this is not known."""
    shared: bool
    max_message_bytes: int
    keep_alive_seconds: float
    legacy_only: bool
    offers_roots: bool
    requirements: AuthRequirements | None
    entry: ServerConfig = field(compare=False, repr=False)
    folders: PrivateFolders | None = None
    """Each owner's folder, if the entry has `${person:dir}`."""
    sandbox: Sandbox | None = None
    private_networks: tuple[str, ...] | None = None
    """The private networks that a stored server may be in. None for a file's, which may be anywhere."""
    personal: tuple[str, ...] = field(default=(), repr=False)
    """The owner's secrets to mask in the server's messages, once they are filled into `address`."""

    @property
    def secrets(self) -> frozenset[str]:
        return self.address.secrets if isinstance(self.address, ExpandedServer) else frozenset()


@dataclass(frozen=True)
class ServerRegistry:
    """A snapshot of the enabled servers, by configured name, and the configuration that it was built from."""

    config: Config
    specs: Mapping[str, ConnectionSpec]
    prefixes: Mapping[str, str]
    requirements: Mapping[str, AuthRequirements]
    """The auth requirements of each server that takes, or may turn out to take, the broker's credentials."""
    shared_owner: str
    """The owner of shared connections, and of those that the common listings are read from."""

    def owner(self, server: str, user: str) -> str:
        """The owner of the connection that this user's calls go over."""
        spec = self.specs.get(server)
        return self.shared_owner if spec and spec.shared else user


class CurrentRegistry(CurrentConfig):
    """The registry in force, together with its configuration. Read it anew after every await."""

    def __init__(self, registry: ServerRegistry) -> None:
        self.swap(registry)

    def swap(self, registry: ServerRegistry) -> None:
        self.config, self.registry = registry.config, registry


def build_registry(
    config: Config, environ: Mapping[str, str], in_process: Collection[str], data_dir: Path
) -> ServerRegistry:
    """Merge the configured and the built-in servers. This starts and changes nothing."""
    config = with_dashboard(config)
    enabled = [name for name, entry in config.servers.items() if not entry.disabled]
    specs = {name: _spec(config, name, environ, name in in_process, data_dir) for name in enabled}
    for name, sandbox in sandboxes_of(config, environ, data_dir).items():
        if name in specs:
            # A client's roots would lead the server to folders that it cannot open.
            specs[name] = replace(specs[name], sandbox=sandbox, offers_roots=False)
    # Disabled servers count too, so that switching one off renames no other.
    prefixes = names.prefixes(config.servers, config.tool_search.max_name_length)
    return ServerRegistry(
        config,
        specs,
        {name: prefixes[name] for name in enabled},
        {name: spec.requirements for name, spec in specs.items() if spec.requirements},
        # With one user, listing over that user's connections saves a process per server.
        GATEWAY if config.auth.enabled else LOCAL_USER.id,
    )


def stored_spec(config: Config, name: str, entry: StoredEntry) -> ConnectionSpec:
    """The spec of a stored server, enabled or not. It is given no environment and no folder."""
    address: ExpandedServer | str = entry.fault or expand_server(entry, {})
    required = None
    if isinstance(address, ExpandedServer):
        required = requirements_of(name, entry, address)
        address = replace(address, secrets=address.secrets | keys_in(address.url or ""))
    return ConnectionSpec(
        address,
        shared=False,
        max_message_bytes=config.limits.max_upstream_message_bytes,
        keep_alive_seconds=entry.keep_alive_timeout / 1000,
        legacy_only=False,
        offers_roots=True,
        requirements=required and replace(required, address_digest=entry.place(required.address_digest)),
        entry=entry,
        private_networks=tuple(config.auth.private_networks),
    )


def _spec(
    config: Config, name: str, environ: Mapping[str, str], in_process: bool, data_dir: Path
) -> ConnectionSpec:
    if isinstance(entry := config.servers[name], StoredEntry):
        return stored_spec(config, name, entry)
    address: ExpandedServer | InProcess | str
    try:
        address = InProcess(name) if in_process or is_built_in(entry) else expand_server(entry, environ)
    except ExpansionError as error:
        address = str(error)
    shared = entry.isolation == "shared"
    folders = PrivateFolders(data_dir, name) if PERSON_DIR in entry.person_variables else None
    # A server keeps the roots that it is given: a shared one would apply them to everybody, one with a
    # private folder would leave it, and a team's child would open whichever folder a person named.
    offers_roots = not shared and not folders and not (config.auth.enabled and entry.command)
    requirements = requirements_of(name, entry, address) if isinstance(address, ExpandedServer) else None
    limit, keep_alive = config.limits.max_upstream_message_bytes, entry.keep_alive_timeout / 1000
    legacy_only = entry.era == "legacy"
    return ConnectionSpec(
        address, shared, limit, keep_alive, legacy_only, offers_roots, requirements, entry, folders
    )
