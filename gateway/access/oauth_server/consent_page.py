"""The page that asks a person to sign in, and for their consent if a client is waiting."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from starlette.responses import Response

from gateway.access.identity import User
from gateway.access.oauth_server import redirects
from gateway.access.oauth_server.documents import is_document_url
from gateway.access.oauth_server.flows import Flow
from gateway.access.oauth_server.metadata import CONSENT
from gateway.config import AuthConfig
from gateway.config.team import SET_NAME
from gateway.infra.web import pages
from gateway.infra.web.urls import SCOPE, Urls, without_tool_set


def _name_source(auth: AuthConfig, client_id: str) -> str:
    if client_id in auth.clients:
        return "Set by your admin"
    if is_document_url(client_id):
        return f"Published by {urlsplit(client_id).hostname}"
    return "Chosen by the client, and not verified"


def _tool_sets(urls: Urls, flow: Flow, user: User | None) -> list[str]:
    """Return the tool sets that will narrow the client: its route's, and that of the session's key."""
    tool_sets = set(user.tool_sets if user else ())
    _, of_route = without_tool_set(flow.resource.removeprefix(urls.base))
    if of_route and re.fullmatch(SET_NAME, of_route):  # the client wrote it, so only a name is shown
        tool_sets.add(of_route)
    return sorted(tool_sets)


def consent_page(
    auth: AuthConfig,
    urls: Urls,
    flow: Flow,
    signed_flow: str,
    providers: Mapping[str, str],
    user: User | None,
    problem: str,
    status: int,
) -> Response:
    """`providers` holds labels by name. `user` is whoever is signed in to the browser."""
    return pages.page(
        f"access/oauth_server/templates/{'consent' if flow.has_client else 'sign_in'}.html",
        status,
        flow=flow,
        signed_flow=signed_flow,
        action=urls.to(CONSENT),
        scope=SCOPE,
        tool_sets=_tool_sets(urls, flow, user),
        name_source=_name_source(auth, flow.client_id),
        destination=redirects.destination(flow.redirect_uri),
        local=redirects.is_local(flow.redirect_uri),
        providers=providers,
        user=user,
        problem=problem,
    )
