"""A sign-in through a stand-in provider, and the checks that hold for every one."""

import html
import re

from tests.support.signin import REDIRECT, status_with


class Visit:
    """One client and its browser, at a gateway that has both providers."""

    def __init__(self, gw, client, providers, caplog):
        self.gw, self.client, self._providers, self._caplog = gw, client, providers, caplog

    async def choose(self, name):
        return await self.client.browser.submit(await self.client.authorize(), choice=name)

    async def callback(self, name):
        """Where the provider sends the browser."""
        leaving = await self.choose(name)
        assert leaving.status == 303, problem_on(leaving)
        return (await self.client.browser.get(leaving.location)).location

    async def through(self, name):
        return await self.client.browser.get(await self.callback(name))

    async def admitted(self, answer):
        """The account that the answer's code is good for."""
        assert answer.status == 303, problem_on(answer)
        assert str(answer.location.with_query(None)) == REDIRECT
        self.tokens = (await self.client.redeem(answer.location.query["code"])).data
        assert await status_with(self.gw, self.tokens) == 200
        await self._check_nothing_leaked(answer)
        newest = max(self.gw.gateway.store.grants.all(), key=lambda grant: grant.created)
        return self.gw.gateway.store.users.find(newest.user)

    async def enter(self, name="oidc"):
        return await self.admitted(await self.through(name))

    async def refused(self, answer, status=403):
        """The reason that the page gives."""
        assert (answer.status, answer.headers.get("location")) == (status, None)
        assert self.gw.gateway.store.users.all() == []
        assert await self.gw.audit(kind="sign-in", outcome="ok") == []
        await self._check_nothing_leaked(answer)
        return problem_on(answer)

    async def _check_nothing_leaked(self, answer):
        kept = (await self.gw.audit(), self.gw.gateway.store.users.all(), self._caplog.text)
        seen = f"{html.unescape(answer.html)} {answer.headers} {kept}"
        secrets = {secret for provider in self._providers for secret in provider.secrets}
        assert [text for text in (*secrets, "555-0100") if text in seen] == []


def problem_on(page):
    return html.unescape(re.search(r'role="alert">(.*?)</p>', page.html, re.DOTALL)[1])


def alter(provider, changes):
    for name, value in changes.items():
        assert hasattr(provider, name)
        setattr(provider, name, value)
