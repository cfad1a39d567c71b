"""Overrides of the SDK's OAuth steps: a ceiling on scopes, and one client registration for all users."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from mcp.client.oauth import (
    Discovery,
    OAuthError,
    OAuthSteps,
    PendingAuthorization,
    RegisteredClient,
    StepContext,
    Tokens,
)
from pydantic import ValidationError

from gateway.config import OAuthConfig
from gateway.upstream.credentials.storage import Storage
from gateway.upstream.requirements import digest

# Tokens can be refreshed only for as long as their client's secret lasts.
_LEAST_SECRET_SECONDS = 7 * 24 * 3600


def _registered_scopes(client: RegisteredClient) -> list[str]:
    return str(client.extra.get("scope") or "").split()


def _is_reusable(client: RegisteredClient, scopes: Sequence[str]) -> bool:
    expires = client.client_secret_expires_at
    registered = _registered_scopes(client)
    return (expires is None or expires > time.time() + _LEAST_SECRET_SECONDS) and (
        not registered or set(scopes) <= {*registered, *client.extra.get(_ASKED_FOR, ())}
    )


_ASKED_FOR = "toolbooth_scopes"
"""The stored field for the scopes that a registration asked for. Asking again would not get more of them."""


class OAuthHooks(OAuthSteps):
    def __init__(self, settings: OAuthConfig, storage: Storage) -> None:
        self._settings, self._storage = settings, storage
        self._registering = asyncio.Lock()

    async def select_scopes(self, ctx: StepContext, discovery: Discovery, /) -> list[str]:
        ceiling = self._settings.scopes
        return await super().select_scopes(ctx, discovery) if ceiling is None else list(ceiling)

    async def get_client(
        self, ctx: StepContext, discovery: Discovery, scopes: Sequence[str], /
    ) -> RegisteredClient:
        issuer = discovery.authorization_server.issuer
        if self._settings.client_id and ctx.settings.client is None:
            # With no issuer configured it has no secret either, so any provider may learn of it.
            return RegisteredClient(issuer=issuer, client_id=self._settings.client_id)
        name = _name(ctx, issuer)
        async with self._registering:
            stored = await self._storage.get(name)
            known = _parse(stored)
            reusable = known if known and _is_reusable(known, scopes) else None
            wanted = list(dict.fromkeys([*(_registered_scopes(known) if known else ()), *scopes]))
            client = await super().get_client(replace(ctx, reusable_client=reusable), discovery, wanted)
            if client.kind == "dynamic" and client is not reusable:
                client = client.model_copy(update={"extra": {**client.extra, _ASKED_FOR: wanted}})
                if not await self._storage.compare_and_set(name, stored, client.model_dump_json(), None):
                    rival = _parse(await self._storage.get(name))  # another process registered meanwhile
                    return rival if rival and _is_reusable(rival, scopes) else client
            return client

    async def finish_authorization(
        self, ctx: StepContext, pending: PendingAuthorization, callback_url: str, /, **params: str | None
    ) -> Tokens:
        try:
            return await super().finish_authorization(ctx, pending, callback_url, **params)
        except OAuthError as error:
            await self._forget_if_unknown(ctx, pending.client, error)
            raise

    async def refresh(self, ctx: StepContext, tokens: Tokens, /, **params: str | None) -> Tokens:
        try:
            return await super().refresh(ctx, tokens, **params)
        except OAuthError as error:
            await self._forget_if_unknown(ctx, tokens.client, error)
            raise

    async def _forget_if_unknown(
        self, ctx: StepContext, client: RegisteredClient | None, error: OAuthError
    ) -> None:
        if client and client.kind == "dynamic" and error.error_code == "invalid_client":
            stored = await self._storage.get(name := _name(ctx, client.issuer))
            if (known := _parse(stored)) and known.client_id == client.client_id:
                await self._storage.compare_and_set(name, stored, None, None)

    async def forget_registration(self, ctx: StepContext, issuer: str) -> None:
        """Delete the stored client registration. Linked accounts keep their own copy of it."""
        await self._storage.put(_name(ctx, issuer), None)


def _name(ctx: StepContext, issuer: str) -> str:
    return f"client/{digest(issuer, ctx.server_url, ctx.settings.redirect_uri)}"


def _parse(stored: str | None) -> RegisteredClient | None:
    try:
        return RegisteredClient.model_validate_json(stored) if stored else None
    except ValidationError:
        return None
