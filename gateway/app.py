"""The only wiring: how the parts are put together, started, reloaded and stopped."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from fastapi import FastAPI

from adapters.tasks import Tasks
from adapters.transports.inprocess import SdkServer
from gateway.access.approvals import ApprovalDesk
from gateway.access.audit import AuditRecord, AuditWriter
from gateway.access.browser_sessions import Browsers, is_browsers
from gateway.access.identity import Authenticator, Revoked
from gateway.access.identity.new_keys import NewKeys
from gateway.access.oauth_server import (
    Authorization,
    Clients,
    Rechecker,
    SingleSignOn,
    TokenEndpoint,
    oauth_routes,
)
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.review.reviewer import Reviewer
from gateway.catalog.search.search import ToolSearch, open_index
from gateway.catalog.search.skipped_servers import SkippedServers
from gateway.catalog.team_use import TeamUse
from gateway.config import Config
from gateway.console.alerts import Alerts
from gateway.console.client_setup import launch_command
from gateway.console.dashboard import dashboard_server
from gateway.console.health import METRICS_TOKEN, health_routes, metrics_route
from gateway.console.offboarding import Offboarding
from gateway.console.pages.page import Parts
from gateway.console.pages.routes import console_routes
from gateway.console.pages.site import Site
from gateway.console.reports import History, Prober, Reports, Servers
from gateway.endpoint.asgi import Endpoint
from gateway.endpoint.authenticate import RequestAuthenticator
from gateway.endpoint.hosts import HostGuard, under_prefix
from gateway.endpoint.in_flight import InFlightCalls
from gateway.endpoint.legacy.handler import Legacy
from gateway.endpoint.methods import Methods
from gateway.endpoint.modern.handler import Modern
from gateway.endpoint.modern.replica_forwarding import ForwardedRequests, ReplicaForwarder
from gateway.endpoint.streams import Streams
from gateway.infra.buffers import Buffers
from gateway.infra.events.bus import EventBus
from gateway.infra.events.notify import PgNotify
from gateway.infra.events.postgres import PostgresEventBridge
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web.not_found import answer_unrouted
from gateway.infra.web.safe_fetch import Outbound, Resolve, resolve_with_system
from gateway.infra.web.urls import Urls
from gateway.infra.web.webhooks import KEY_PURPOSE, Webhooks
from gateway.pipeline.call import Step
from gateway.pipeline.large_results import LargeResults
from gateway.pipeline.pipeline import Pipeline
from gateway.pipeline.scripts import Scripts
from gateway.pipeline.steps.approval import require_approval
from gateway.pipeline.steps.apps import drop_bound_domain
from gateway.pipeline.steps.authorize import authorize, limit_rate, validate_arguments
from gateway.pipeline.steps.connect_prompt import prompt_to_connect
from gateway.pipeline.steps.forward import forward, learn, subscribe, truncate
from gateway.pipeline.steps.gateway_tools import GatewayTools
from gateway.pipeline.steps.hooks import Hooks
from gateway.pipeline.steps.playwright import confine_browser
from gateway.pipeline.steps.record import record, trace
from gateway.pipeline.steps.resolve import Resolver, parse, relist_on_header_mismatch
from gateway.pipeline.steps.server_share import ServerShares
from gateway.pipeline.steps.tool_rules import enforce_rules
from gateway.pipeline.telemetry.logs import log_record
from gateway.pipeline.telemetry.metrics import Gauges, Metrics
from gateway.pipeline.telemetry.request_ids import with_request_ids
from gateway.pipeline.telemetry.tracing import tracing_for
from gateway.store import Store, StoreError, Vault, derive_key, open_store, secret_keys
from gateway.store.postgresql import PostgresDatabase
from gateway.store.servers import ServerRow, ServerRows
from gateway.upstream.credentials import AccountChanged, AccountLinking, Broker, LinkedAccountCache
from gateway.upstream.pool import Pool
from gateway.upstream.pool.connector import Connector
from gateway.upstream.pool.subscriptions import Subscriptions
from gateway.upstream.registry import (
    CurrentRegistry,
    ServerRegistry,
    build_registry,
)
from gateway.upstream.stored import StoredServers, StoredServersChanged

logger = logging.getLogger(__name__)

_HOUSEKEEPING_SECONDS = 1.0
_TIDYING_SECONDS = 300.0


@dataclass(frozen=True)
class Environment:
    """What the gateway is given apart from its configuration. None of it changes while it runs."""

    data_dir: Path
    environ: Mapping[str, str] = field(repr=False)
    in_process: Mapping[str, SdkServer] = field(default_factory=dict)
    """Servers that run inside the gateway, in the place of the configured entries of the same names."""
    resolve: Resolve = resolve_with_system
    launch: Sequence[str] = field(default_factory=launch_command)
    """The command with which a desktop client can start a gateway like this one."""
    serves_stored: bool = True
    """Whether the servers from the console are added to the configuration's."""

    def secret_keys(self) -> list[bytes]:
        """Read anew each time, since a command can rotate the key while the gateway runs."""
        return secret_keys(self.data_dir, self.environ)


class Gateway:
    def __init__(
        self,
        config: Config,
        env: Environment,
        urls: Urls,
        store: Store,
        vault: Vault,
        secrets: Sequence[bytes],
        stored: Mapping[str, ServerRow],
    ) -> None:
        """Make the parts, from the lowest layer up. `secrets` are the current key, and any former one."""
        self._env, self.urls, self.store, self._key = env, urls, store, partial(derive_key, secrets[0])
        self.bus = bus = EventBus()
        self.stored, self._from_files = StoredServers(store, vault, bus, stored), config
        self.current = current = CurrentRegistry(self._registry_for(config))
        bus.subscribe(StoredServersChanged, lambda _: self._put_in_force(self._from_files))
        bus.subscribe(Revoked, self._shut_out)
        bus.subscribe(AccountChanged, self._account_changed)
        notify = PgNotify(store.database) if isinstance(store.database, PostgresDatabase) else None
        self._bridge = notify and PostgresEventBridge(bus, notify, env.secret_keys)
        outbound = Outbound(lambda: current.config.auth.private_networks, env.resolve)
        self._webhooks = webhooks = Webhooks(self._key(KEY_PURPOSE))

        self.audit = AuditWriter(current, store, self._configured_secrets)
        self.authenticator = Authenticator(current, urls, store, bus)

        self._sso = SingleSignOn(current, store, vault, self.authenticator, outbound)
        self.rechecker = Rechecker(current, store, vault, self._sso, self._record)
        accounts = LinkedAccountCache(store, bus)
        approval_keys = [derive_key(secret, "approvals") for secret in secrets]
        self._desk = desk = ApprovalDesk(current, urls, store, vault, bus, self._record, approval_keys)
        self.broker = broker = Broker(current, urls, vault, accounts, outbound, self._key("connect links"))
        self.connector = connector = Connector(env.environ, broker, outbound, self._in_process_server)
        self.pool = pool = Pool(current, connector, bus)
        self._subscriptions = Subscriptions(pool, bus)

        self.reviewer = reviewer = Reviewer(current, store, bus, self._record, broker.has_own_credentials)
        self.catalog = catalog = Catalog(current, reviewer, bus)
        cache = ListingCache(current, store, self._key("catalog"))
        self.refresher = refresher = Refresher(current, catalog, pool, cache, reviewer, broker, bus)
        skipped = SkippedServers(refresher, broker)
        self.team_use, index = TeamUse(store, catalog), partial(open_index, env.data_dir)
        self.search = ToolSearch(index, catalog, current, bus, skipped, store, self.team_use)

        servers = Servers(current, catalog, refresher, pool, broker)
        self._tracing, self._metrics = tracing_for(env.environ), Metrics(pool, self._gauges(), servers)
        resolver, large_results = Resolver(current, catalog, refresher), LargeResults(current, vault)
        # A script's calls start again at the first step.
        self._scripts = scripts = Scripts(current, large_results, lambda call: pipeline.run(call))
        gateway_tools = GatewayTools(current, resolver, self.search, broker, large_results, scripts)
        steps = self._steps(resolver, gateway_tools, large_results)
        pipeline: Pipeline = Pipeline(steps, partial(forward, current, pool))
        lists = ListCache(current, gateway_tools.definitions)

        prober, history = Prober(servers, pool, outbound), History(current, bus)
        self.reports = Reports(current, store, self.audit, catalog, lists, servers, prober, history)
        self._alerts = Alerts(current, urls, store, vault, webhooks, desk, pool, servers, prober, bus)

        methods, key = Methods(catalog, refresher, lists, pipeline), self._key("endpoint")
        self._streams = streams = Streams(current, catalog, lists, bus)
        self._in_flight = in_flight = InFlightCalls(current)
        self._legacy = legacy = Legacy(key, current, methods, pipeline, pool, streams, in_flight, bus)
        modern = Modern(key, current, methods, pipeline, streams, in_flight, bus.replica)
        authenticator = RequestAuthenticator(current, urls, self.authenticator, catalog, self._record)
        linking = AccountLinking(broker, self._record)
        self.offboarding = Offboarding(
            current, store, vault, self.authenticator, broker, linking, desk, env.data_dir
        )
        pages, forwarder = self._pages(outbound, vault, linking), ReplicaForwarder(bus)
        self._buffers = buffers = Buffers(lambda: current.config.limits.max_buffered_bytes)
        endpoint = Endpoint(
            pages, current, authenticator, legacy, modern, forwarder, connector.instance, in_flight, buffers
        )
        self._forwarded = ForwardedRequests(bus, endpoint)
        self.asgi = with_request_ids(under_prefix(HostGuard(endpoint, current), urls.prefix))

    def _steps(self, resolver: Resolver, gateway_tools: GatewayTools, large: LargeResults) -> list[Step]:
        """The steps of every call, in order. The result comes back through them from last to first."""
        shares, hooks = ServerShares(self.current, self.catalog), Hooks(self.current, self._webhooks)
        return [
            *([partial(trace, self._tracing)] if self._tracing else []),
            partial(record, self.current, self._record),
            partial(limit_rate, self.current, RateLimiter()),
            partial(prompt_to_connect, self.broker),
            partial(relist_on_header_mismatch, self.refresher),
            parse,
            gateway_tools.answer,
            shares.by_name,
            resolver.resolve,
            partial(authorize, self.current),
            shares.by_destination,
            validate_arguments,
            enforce_rules,
            drop_bound_domain,
            partial(truncate, large),
            partial(learn, self.search),
            hooks.consult,
            partial(confine_browser, self.current),
            partial(require_approval, self.current, self._desk),
            partial(subscribe, self.current, self.pool, self._subscriptions),
        ]

    @property
    def registry(self) -> ServerRegistry:
        return self.current.registry

    def _registry_for(self, config: Config) -> ServerRegistry:
        config = self.stored.merged_into(config) if self._env.serves_stored else config
        return build_registry(config, self._env.environ, self._env.in_process, self._env.data_dir)

    @cached_property
    def _dashboard(self) -> SdkServer:
        return dashboard_server(self.reports)

    def _in_process_server(self, name: str) -> SdkServer:
        return self._env.in_process.get(name) or self._dashboard

    def _record(self, record: AuditRecord) -> None:
        self.audit.record(record)
        self._metrics.count(record)
        log_record(record)

    def _gauges(self) -> Gauges:
        return {
            "calls_in_flight": ("Requests that are being answered.", lambda: self._in_flight.count),
            "open_streams": ("Streams on which clients hear of changes.", lambda: len(self._streams)),
            "running_scripts": ("Scripts that are running.", lambda: self._scripts.count),
            "buffered_bytes": ("Bytes held for large messages.", lambda: self._buffers.total),
            "audit_backlog": ("Audit records that wait to be written.", lambda: self.audit.backlog),
            "search_uses_model": ("0 while keywords answer alone.", lambda: self.search.mode == "hybrid"),
        }

    def _pages(self, outbound: Outbound, vault: Vault, linking: AccountLinking) -> FastAPI:
        """Every route that is not MCP."""
        current, urls, store = self.current, self.urls, self.store
        note, auth = self._record, self.authenticator
        pages = FastAPI(openapi_url=None, redirect_slashes=False)  # its redirects would go by the Host header
        for status in (404, 405):
            pages.add_exception_handler(status, partial(answer_unrouted, urls))
        pages.include_router(health_routes(lambda: self.search.mode, lambda: self._in_flight.draining))
        pages.include_router(
            metrics_route(self._metrics, auth, self._env.environ.get(METRICS_TOKEN, "").strip())
        )

        browsers = Browsers(current, urls, store, auth, self._key("forms"))
        clients = Clients(current, store, outbound)
        key = self._key("sign-in forms")
        authorization = Authorization(current, urls, store, clients, auth, browsers, self._sso, note, key)
        if current.config.auth.enabled:
            tokens = TokenEndpoint(current, urls, store, auth, note)
            pages.include_router(oauth_routes(current, urls, browsers, clients, authorization, tokens))

        site = Site(current, urls, browsers, authorization.begin_for_page)
        parts = Parts(
            current=current,
            urls=urls,
            store=store,
            authenticator=auth,
            broker=self.broker,
            pool=self.pool,
            catalog=self.catalog,
            refresher=self.refresher,
            search=self.search,
            reports=self.reports,
            reviewer=self.reviewer,
            approvals=self._desk,
            record=note,
            linking=linking,
            launch=self._env.launch,
            new_keys=NewKeys(store, vault, self._key("new keys")),
            offboarding=self.offboarding,
            stored=self.stored,
            outbound=outbound,
        )
        pages.include_router(console_routes(site, parts))
        return pages

    def _configured_secrets(self) -> set[str]:
        return self.current.config.secrets().union(*(t.secrets for t in self.registry.specs.values()))

    async def start(self, stack: AsyncExitStack) -> None:
        """Start the parts, without waiting for any upstream. `stack` stops callers before what they call."""
        chores = Tasks()
        if self._tracing:
            stack.push_async_callback(asyncio.to_thread, self._tracing.close)
        if self._bridge:
            stack.push_async_callback(self._bridge.close)
            await self._bridge.start()
            self.pool.handover.ask()
        lower = (self.audit, self._webhooks, self.pool, self._alerts, self.reviewer)
        for part in (*lower, self.search, self.refresher, self._subscriptions):
            stack.push_async_callback(part.close)
        stack.push_async_callback(self.authenticator.uses.flush)
        stack.callback(self.store.begin_closing)
        for close in (self.rechecker.close, self._in_flight.close, self._forwarded.close, chores.cancel):
            stack.push_async_callback(close)
        self.audit.start()
        await self.broker.accounts.catch_up(quietly=True)
        await self.team_use.catch_up()
        await self.reviewer.start()
        self.catalog.reconcile()
        await self.refresher.start()
        self.search.start()
        if self.current.config.auth.enabled:
            await self.authenticator.catch_up()
            chores.spawn(self.authenticator.follow_revocations())
            chores.spawn(self.authenticator.uses.flush_regularly())
            self.rechecker.start()
        chores.spawn(self.broker.accounts.follow())
        chores.spawn(self.stored.follow())
        chores.spawn(self.team_use.follow())
        chores.spawn(self._keep_house_regularly())
        chores.spawn(self._tidy_store_regularly())

    async def read_stored(self, stack: AsyncExitStack) -> None:
        """In place of `start`, for a command: know what the database knows, and run no server or chore."""
        stack.push_async_callback(self.audit.close)
        await self.broker.accounts.catch_up(quietly=True)
        await self.reviewer.catch_up()
        self.catalog.reconcile()
        await self.refresher.serve_cached()

    async def _keep_house_regularly(self) -> None:
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            self.keep_house()

    def keep_house(self) -> None:
        """Stop idle connections, and forget the legacy sessions that have long been silent."""
        self.pool.stop_idle_connections()
        self._legacy.states.expire()

    async def _tidy_store_regularly(self) -> None:
        while True:
            try:
                await self.tidy_store()
            except StoreError as error:
                logger.warning("Expired rows were not deleted. %s", error)
            await asyncio.sleep(_TIDYING_SECONDS)

    async def tidy_store(self) -> None:
        await self.store.writing.run(self.store.delete_expired)
        await self.audit.expire()

    def _shut_out(self, revoked: Revoked) -> None:
        """End all that was opened with a revoked credential."""
        self._in_flight.end_those_of(revoked.hits)
        self._streams.end_revoked(revoked)
        self._legacy.states.forget_those_of(revoked.hits)
        # Before the connections stop, or a subscription would start a new one.
        self._subscriptions.remove_those_of(revoked.hits)
        if not is_browsers(revoked.credential):
            self.pool.stop_connections_of(revoked.user)
        if revoked.credential is None:  # they may have been removed, and their name given to another
            self.search.returns.forget(revoked.user)

    def _account_changed(self, event: AccountChanged) -> None:
        # In this order, or the listing would be read with the former credentials.
        self.pool.stop_connections_with_account(event.server, event.holder)
        self.refresher.account_changed(event)

    def reload(self, config: Config) -> None:
        before = self.current.config
        self._put_in_force(config)
        changed = ", ".join(name for name, value in self.current.config if value != getattr(before, name))
        self._record(AuditRecord("admin", "reload", "ok", detail=f"changed: {changed or 'nothing'}"))

    def _put_in_force(self, config: Config) -> None:
        """Build the new registry, swap it in, and only then retire what the old one had running.

        If building raises, nothing has changed. There is no await, so no request sees half of a reload.
        """
        before, after = self.registry, self._registry_for(config)
        self._from_files = config
        self.current.swap(after)
        for follow in (
            self.catalog.reconcile,
            self.authenticator.reconcile,
            self.pool.reconcile,
            partial(self.refresher.reconcile, before),
            self.search.reconcile,
        ):
            try:
                follow()
            except Exception:
                logger.exception("A part of the gateway did not follow the new configuration")

    async def drain(self) -> None:
        """Refuse new work, let the calls in flight finish, and end the streams."""
        try:
            await self._in_flight.drain()
        finally:
            self._streams.end_all()
            await self._in_flight.close()


@asynccontextmanager
async def running(
    config: Config, env: Environment, urls: Urls, *, idle: bool = False
) -> AsyncIterator[Gateway]:
    async with AsyncExitStack() as stack:
        secrets = env.secret_keys()
        store = await asyncio.to_thread(open_store, env.data_dir, env.environ.get("TOOLBOOTH_DATABASE_URL"))
        stack.callback(store.close)
        vault = Vault(store.database, env.secret_keys)
        stored = await asyncio.to_thread(ServerRows(store.database, vault).all)
        gateway = Gateway(config, env, urls, store, vault, secrets, stored)
        await (gateway.read_stored if idle else gateway.start)(stack)
        yield gateway
