"""Puts the console's pages and its JSON interface on their paths. A new page is added here."""

from fastapi import APIRouter

from gateway.access.audit import Recorder
from gateway.access.identity import Authenticator
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.search import ToolSearch
from gateway.console.pages import audit, connections, home, keys, people, servers, tools, usage
from gateway.console.pages.api import Api
from gateway.console.pages.connect import ConnectPages
from gateway.console.pages.layout import Layout
from gateway.console.pages.site import Site
from gateway.console.reports import Reports
from gateway.store import Store
from gateway.upstream.credentials import AccountLinking, Broker
from gateway.upstream.pool import Pool


def console_routes(
    site: Site,
    store: Store,
    authenticator: Authenticator,
    broker: Broker,
    pool: Pool,
    catalog: Catalog,
    refresher: Refresher,
    search: ToolSearch,
    reports: Reports,
    record: Recorder,
) -> APIRouter:
    current, urls = site.current, site.urls
    layout, linking = Layout(current, urls), AccountLinking(broker, record)
    ConnectPages(current, urls, broker, linking, catalog, refresher).add_to(site)
    home.add_home(site, layout, current, urls, reports.servers)
    connections.add_connections(site, layout, current, broker, linking, reports.servers)
    keys.add_keys(site, layout, store, authenticator, record)
    tools.add_tools(site, layout, reports, search)
    usage.add_usage(site, layout, reports)
    servers.add_servers(site, layout, reports, pool, record)
    people.add_people(site, layout, current, store, reports)
    audit.add_audit(site, layout, reports)
    site.router.include_router(Api(current, authenticator, broker, linking, reports.servers, search).router)
    return site.router
