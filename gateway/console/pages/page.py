"""What a console page consists of, and the parts of the gateway that it can use."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from gateway.access.audit import Recorder
from gateway.access.identity import Authenticator
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.search import ToolSearch
from gateway.config.current import CurrentConfig
from gateway.console.pages.site import Visit
from gateway.console.reports import Reports
from gateway.infra.web.urls import Urls
from gateway.store import Store
from gateway.upstream.credentials import AccountLinking, Broker
from gateway.upstream.pool import Pool

Values = dict[str, object]


@dataclass(frozen=True)
class Parts:
    current: CurrentConfig
    urls: Urls
    store: Store
    authenticator: Authenticator
    broker: Broker
    pool: Pool
    catalog: Catalog
    refresher: Refresher
    search: ToolSearch
    reports: Reports
    record: Recorder
    linking: AccountLinking
    launch: Sequence[str]


@dataclass(frozen=True)
class Action:
    """A form that posts to `<page's path>/<name>`, and then leads back to the page with `?done=<done>`."""

    name: str
    run: Callable[[Parts, Visit], Awaitable[None]]
    done: str
    notice: str


@dataclass(frozen=True)
class Page:
    path: str
    title: str
    template: str
    show: Callable[[Parts, Visit], Awaitable[Values]]
    """The function that returns the template's values."""
    actions: Sequence[Action] = ()
    methods: Sequence[str] = ("GET",)
