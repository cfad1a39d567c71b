"""What a console page consists of, and the parts of the gateway that it can use."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from gateway.access.approvals import ApprovalDesk
from gateway.access.audit import Recorder
from gateway.access.identity import Authenticator
from gateway.access.identity.new_keys import NewKeys
from gateway.catalog.catalog import Catalog
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.review.reviewer import Reviewer
from gateway.catalog.search.search import ToolSearch
from gateway.config.current import CurrentConfig
from gateway.console.offboarding import Offboarding
from gateway.console.pages.site import Visit
from gateway.console.reports import Reports
from gateway.infra.web.requests import PageError
from gateway.infra.web.safe_fetch import Outbound
from gateway.infra.web.urls import Urls
from gateway.store import Store
from gateway.upstream.credentials import AccountLinking, Broker
from gateway.upstream.pool import Pool
from gateway.upstream.stored import StoredServers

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
    reviewer: Reviewer
    approvals: ApprovalDesk
    record: Recorder
    linking: AccountLinking
    launch: Sequence[str]
    new_keys: NewKeys
    offboarding: Offboarding
    stored: StoredServers
    outbound: Outbound


class FormError(PageError):
    """A refused form. Its page is shown again with the message, and can refill itself from `visit.fields`."""


def refuse_limited_sign_in(visit: Visit, deed: str) -> None:
    """Such a key is often in a program's hands, so signing in with it must not give a person's powers."""
    if visit.user.credential.is_limited:
        how = "You signed in with a key that has a tool set or an expiry"
        raise PageError(f"{how}, which cannot {deed}. Sign out, and sign in another way.", 403)


@dataclass(frozen=True)
class Onward:
    """Where an action leads, and the word for its notice there."""

    path: str
    done: str


Outcome = Onward | Values | None
Run = Callable[[Parts, Visit], Awaitable[Outcome]]


@dataclass(frozen=True)
class Action:
    """A form that posts to `<page's path>/<name>`. Sent twice, it must have the effect and the look of once.

    If `run` returns None, the browser goes back to the page, which shows `notice`. Values that it
    returns are shown on the page at once, such as the outcome of a test, which is stored nowhere.
    """

    name: str
    run: Run
    done: str = ""
    notice: str = ""


@dataclass(frozen=True)
class Page:
    path: str
    """The path. A part such as `{name}` arrives in `visit.path`."""
    title: str
    template: str
    show: Callable[[Parts, Visit], Awaitable[Values]]
    """The function that returns the template's values. Its `heading` replaces the title, and a
    `PageError` as its `refusal` is shown above the content and sets the status."""
    actions: Sequence[Action] = ()
    methods: Sequence[str] = ("GET",)
    under: "Page | None" = None
    """The page whose navigation entry stands for this one too."""
    notices: Mapping[str, str] = field(default_factory=dict)
    """Further notices, by the words that `Onward` gives."""
