"""The list of the calls that wait for a person, and the page on which one is decided."""

import msgspec
from starlette.responses import Response

from gateway.access.approvals import decisions
from gateway.access.approvals.desk import PAGES
from gateway.console.pages.page import Page, Parts, Values, refuse_limited_sign_in
from gateway.console.pages.site import Site, Visit
from gateway.console.reports import formatting
from gateway.infra.visible_text import visible
from gateway.infra.web import pages
from gateway.infra.web.requests import PageError
from gateway.store.approvals import Approval

LONGEST_REASON = 500

_GONE = "This request has expired, or is not for you. To ask again, repeat the call."


async def _list(parts: Parts, visit: Visit) -> Values:
    waiting = await parts.approvals.waiting_for(visit.user)
    return {
        "to_decide": [each for each in waiting if decisions.may_decide(visit.user, each)],
        "own": [each for each in waiting if not decisions.may_decide(visit.user, each)],
        "waits_for": decisions.waits_for,
        "visible": visible,
    }


PAGE = Page(PAGES, "Approvals", "approvals.html", _list)


class DecisionPage:
    def __init__(self, parts: Parts) -> None:
        self._desk, self._urls = parts.approvals, parts.urls

    def add_to(self, site: Site) -> None:
        site.add("GET", PAGES + "/{id}", self._show)
        site.add("POST", PAGES + "/{id}", self._decide)

    async def _find(self, visit: Visit) -> tuple[Approval, str]:
        """Return the request and its arguments. One whose arguments cannot be read cannot be decided."""
        refuse_limited_sign_in(visit, "decide on calls")
        approval = await self._desk.get(visit.path["id"].replace("\0", ""), visit.user.id)
        if approval is None or not decisions.may_see(visit.user, approval):
            raise PageError(_GONE, 404)
        if (arguments := await self._desk.arguments_of(approval, visit.user.id)) is None:
            raise PageError(_GONE, 404)
        return approval, arguments

    async def _show(self, visit: Visit) -> Response:
        approval, arguments = await self._find(visit)
        return visit.page(
            "approval.html",
            approval=approval,
            tool=visible(approval.tool),
            arguments=visible(msgspec.json.format(arguments)),
            has_run_before=await self._desk.has_run_before(approval, visit.user.id),
            may_decide=decisions.may_decide(visit.user, approval),
            waits_for=decisions.waits_for(approval),
            action=self._desk.page(approval),
            others=self._urls.to(PAGES),
            longest_reason=LONGEST_REASON,
            w=formatting,
        )

    async def _decide(self, visit: Visit) -> Response:
        approval, _ = await self._find(visit)
        if (decision := visit.one_of("decision", ("approve", "deny"))) is None:
            raise PageError("Choose Approve or Deny.")
        words = visit.fields.get("reason", "")[:LONGEST_REASON].split()
        reason = "".join(filter(str.isprintable, " ".join(words)))
        if not await self._desk.decide(visit.user, approval, approve=decision == "approve", reason=reason):
            now, _ = await self._find(visit)
            is_repeat = visit.user.id in now.deciders and (now.state == "denied") == (decision == "deny")
            if not is_repeat and now.state == "waiting":
                raise PageError(f"This call needs approval from {decisions.waits_for(now)}.", 403)
            if not is_repeat:
                raise PageError("This request has been decided already.", 409)
        return pages.redirect(self._desk.page(approval))
