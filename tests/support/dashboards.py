"""What the tests of the dashboard, its App and the console share."""

import html
import json
import re
import sys

from tests.support.scripted import text, tool
from tests.support.signin import Browser
from tests.support.upstreams import child

ON = {"dashboard": {"enabled": True}}
HOSTILE = "<img src=x>|`a`[b](//c)"
CRASHES = {"command": sys.executable, "args": ["-c", "raise SystemExit('last words')"]}
WITHHOLDING = {"*": {"allow": ["*"], "deny": ["vault__*", "wiki__purge"]}}


def wiki(**entry):
    failure = json.dumps({**text("It failed."), "isError": True})
    return child(
        {"tools": [tool("find"), tool("fail"), tool("purge")], "results": {"fail": failure}}, **entry
    )


def hostile_server():
    description = f"{HOSTILE}\n```\n</pre></script><script>document.body.remove()</script>"
    return child({"tools": [tool(HOSTILE, description=description)]}, description=description)


async def report(client, name, **arguments):
    return await client.value(f"dashboard__{name}", format="json", **arguments)


class Console:
    """The console over plain HTTP, for what a browser would not send."""

    def __init__(self, gw, browser):
        self.gw, self.browser = gw, browser

    @classmethod
    async def of(cls, gw, stack, user=None, key=None):
        browser = await Browser.open(stack)
        if key := key or (user and gw.key(user)):
            await browser.submit(await browser.get(gw.url + "/"), choice="key", key=key)
        return cls(gw, browser)

    async def get(self, path):
        return await self.browser.get(self.gw.url + path)

    async def text(self, path):
        page = await self.get(path)
        assert page.status == 200, page.html
        content = page.html.partition("<main")[2].partition("</main>")[0]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", content)).split())

    async def post(self, path, **fields):
        token = re.search(r'name="form_token" value="(\w+)"', (await self.get("/")).html)[1]
        form = {"form_token": token, **fields}
        return await self.browser.http.post(self.gw.url + path, data=form, allow_redirects=False)
