"""Renders HTML pages. A template is named by its path inside the `gateway` package."""

import base64
import hashlib

import jinja2
from starlette.responses import HTMLResponse, Response

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("gateway", "."), autoescape=True, undefined=jinja2.StrictUndefined
)

NOT_STORED = {"cache-control": "no-store", "pragma": "no-cache"}


def _source(name: str) -> str:
    return _TEMPLATES.get_template(name).render()


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


class Look:
    """A page's inline CSS and script, and headers whose security policy allows nothing else."""

    def __init__(self, layout: str, script: str | None = None) -> None:
        self.style = _source("infra/web/templates/style.css") + _source(layout)
        self.script = _source("infra/web/templates/once.js") + (_source(script) if script else "")
        sources = f"default-src 'none'; style-src {_hashed(self.style)}; script-src {_hashed(self.script)}"
        policy = f"{sources}; base-uri 'none'; frame-ancestors 'none'"
        # Only the console has form-action: Chrome applies it to every later redirect, a client's included.
        of_console = "; form-action 'self'; connect-src 'self'" if script else ""
        self.headers = {
            **NOT_STORED,
            "content-security-policy": policy + of_console,
            "x-frame-options": "DENY",
            "x-content-type-options": "nosniff",
            # With no-referrer, browsers would send our own form with `Origin: null`.
            "referrer-policy": "same-origin",
        }


CARD = Look("infra/web/templates/card.css")


def page(template: str, status: int = 200, **values: object) -> Response:
    """Render a template, as a single card unless `values` holds another `look`."""
    look = values.setdefault("look", CARD)
    assert isinstance(look, Look)
    return HTMLResponse(_TEMPLATES.get_template(template).render(values), status, look.headers)


def problem(
    heading: str, text: str, status: int, advice: str = "", home: str = "", back: str = ""
) -> Response:
    """Say what happened. The ways on are links to the console's `home`, and `back` to a form's page."""
    values = {"heading": heading, "problem": text, "advice": advice, "home": home, "back": back}
    return page("infra/web/templates/problem.html", status, **values)


def redirect(location: str) -> Response:
    """Redirect with 303, so that the browser does not repost the form, and the key in it, to the client."""
    return Response(status_code=303, headers={**CARD.headers, "location": location})
