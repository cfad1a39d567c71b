"""Carries a flow in the sign-in form itself, signed.

So showing the form stores nothing, and one that comes back late still says which client is waiting.
"""

import base64
import hmac
import json
import time
from dataclasses import asdict, dataclass

from gateway.access.identity import tokens
from gateway.access.oauth_server.flows import Flow
from gateway.infra.web.urls import Urls


@dataclass(frozen=True)
class SentForm:
    flow: Flow
    is_current: bool
    """Whether it came in time, and from the browser that it was shown in. This prevents CSRF."""
    session_id: str | None
    """The browser session whose person the page named."""


class Forms:
    def __init__(self, urls: Urls, key: bytes) -> None:
        self._urls, self._key = urls, key

    def write(self, flow: Flow, browser: str, session_id: str | None) -> str:
        content = json.dumps([asdict(flow), tokens.digest(browser), session_id], ensure_ascii=False)
        encoded = base64.urlsafe_b64encode(content.encode()).decode()
        return f"{encoded}.{self._derive('form', encoded)}"

    def read(self, field: str, browser: str) -> SentForm | None:
        encoded, _, signature = field.partition(".")
        if not hmac.compare_digest(signature.encode(), self._derive("form", encoded).encode()):
            return None
        values, shown_in, session_id = json.loads(base64.urlsafe_b64decode(encoded))
        flow = Flow(**values)
        return SentForm(flow, flow.expires > time.time() and shown_in == tokens.digest(browser), session_id)

    def code_for(self, flow: Flow) -> str:
        """Return the flow's authorization code, which is the same however often its form is sent."""
        return self._derive("code", flow.id)

    def _derive(self, purpose: str, text: str) -> str:
        return hmac.new(self._key, ascii((purpose, self._urls.base, text)).encode(), "sha256").hexdigest()
