"""Posts signed JSON to an address that the operator configured, as Standard Webhooks describes it."""

import asyncio
import base64
import hmac
import secrets
import time
from functools import cached_property
from io import BytesIO

import aiohttp

from adapters.transports.http_base import BadProxy, proxy_for, trusted_authorities
from gateway.config.webhooks import Webhook, key_in

KEY_PURPOSE = "webhooks"

_FIRST_PAUSE_SECONDS = 0.25
_KEEP_ALIVE_SECONDS = 4.0  # most servers drop an idle socket after 5


class WebhookFailed(Exception):
    """The message says why, and quotes neither the address, which can be a secret, nor the answer."""

    def __init__(self, reason: str, *, may_pass: bool = False) -> None:
        super().__init__(reason)
        self.may_pass = may_pass


class Webhooks:
    def __init__(self, default_key: bytes) -> None:
        self._default_key = default_key

    @cached_property
    def _http(self) -> aiohttp.ClientSession:
        sockets = aiohttp.TCPConnector(
            limit=0, keepalive_timeout=_KEEP_ALIVE_SECONDS, ssl=trusted_authorities()
        )
        return aiohttp.ClientSession(
            connector=sockets,
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"content-type": "application/json", "accept-encoding": "identity"},
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
        )

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.close()

    async def post(self, to: Webhook, body: bytes, max_answer_bytes: int) -> bytes:
        """Return the body of the answer. Retries what may pass, with a pause that doubles."""
        message_id = f"msg_{secrets.token_hex(16)}"
        for retry in range(to.retries):
            try:
                return await self._attempt(to, message_id, body, max_answer_bytes)
            except WebhookFailed as failure:
                if not failure.may_pass:
                    raise
            await asyncio.sleep(_FIRST_PAUSE_SECONDS * 2**retry)
        return await self._attempt(to, message_id, body, max_answer_bytes)

    async def _attempt(self, to: Webhook, message_id: str, body: bytes, max_answer_bytes: int) -> bytes:
        headers = signed(key_in(to.secret) if to.secret else self._default_key, message_id, body)
        try:
            async with (
                asyncio.timeout(to.timeout / 1000),
                self._http.post(
                    to.url,
                    data=BytesIO(body),
                    headers=headers,
                    proxy=proxy_for(to.url),
                    allow_redirects=False,
                ) as response,
            ):
                if not 200 <= (status := response.status) < 300:
                    raise WebhookFailed(
                        f"it answered HTTP {status}", may_pass=status in (408, 429) or status >= 500
                    )
                answer = bytearray()
                async for chunk in response.content.iter_any():
                    answer += chunk
                    if len(answer) > max_answer_bytes:
                        raise WebhookFailed(f"its answer is over {max_answer_bytes:,} bytes")
                return bytes(answer)
        except TimeoutError:
            raise WebhookFailed(f"it did not answer within {to.timeout / 1000:g} s", may_pass=True) from None
        except BadProxy as error:
            raise WebhookFailed(str(error)) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise WebhookFailed(f"it could not be reached ({type(error).__name__})", may_pass=True) from None


def signed(key: bytes, message_id: str, body: bytes) -> dict[str, str]:
    now = str(int(time.time()))
    signature = base64.b64encode(hmac.digest(key, f"{message_id}.{now}.".encode() + body, "sha256")).decode()
    return {"webhook-id": message_id, "webhook-timestamp": now, "webhook-signature": f"v1,{signature}"}
