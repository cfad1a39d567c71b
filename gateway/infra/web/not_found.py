"""Answers a request for which there is no route: a page for a person, and JSON for a program."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from gateway.infra.web import pages
from gateway.infra.web.urls import Urls

_FOR_PROGRAMS = ("/.well-known/", "/api/")


async def answer_unrouted(urls: Urls, request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    path, query, accept = request.scope["path"], request.scope["query_string"], request.headers.get("accept")
    wants_page = "text/html" in (accept or "") or (request.method == "GET" and accept in (None, "*/*"))
    if not wants_page or path.startswith(_FOR_PROGRAMS):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    if request.method == "GET" and path.startswith("/") and (path == urls.prefix or path.endswith("/")):
        meant = "/" if path == urls.prefix else path.rstrip("/") or "/"
        return pages.redirect(urls.to(meant) + (f"?{query.decode('latin-1')}" if query else ""))
    if error.status_code == 405:
        heading, text = "Nothing to show here", "This address belongs to a form, and is not a page."
        advice = "If you were signing a client in, start once more from that client."
    else:
        heading, text, advice = "No such page", "The gateway has no page at this address.", ""
    response = pages.problem(heading, text, error.status_code, advice, home=urls.to("/"))
    response.headers.update(error.headers or {})
    return response
