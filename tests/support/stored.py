"""An admin who manages servers through the console's forms."""

import html
import re

from tests.support.dashboards import Console
from tests.support.guarded import problem_on

LOOPBACK = {"auth": {"enabled": True, "privateNetworks": ["127.0.0.1/32"]}, "team": True}


def fields_on(page, action):
    """What a browser would send of the form that posts to `action`, untouched."""
    form = re.search(rf'<form[^>]*action="[^"]*/{action}">(.*?)</form>', page.html, re.DOTALL)[1]
    pairs = re.findall(r'<input[^>]* name="(\w+)" value="([^"]*)"', form)
    pairs += re.findall(r'<textarea name="(\w+)"[^>]*>(.*?)</textarea>', form, re.DOTALL)
    pairs += re.findall(r'<select name="(\w+)">.*?value="(\w+)" selected', form, re.DOTALL)
    return {name: html.unescape(value) for name, value in pairs}


class Admin(Console):
    @classmethod
    async def at(cls, gw, stack):
        gw.key("root", admin=True)
        return await cls.of(gw, stack, "root")

    async def form(self, action, name=None, query=""):
        """Open a form. Returns a function that sends it, with changes, and gives the page that follows."""
        path = f"/admin/server/{name}" if name else "/admin/servers/new"
        fields, url = fields_on(await self.get(path + query), action), f"{self.gw.url}{path}/{action}"

        async def send(**changes):
            page = await self.browser.http.post(url, data=fields | changes, allow_redirects=False)
            if page.status == 303:
                page = await self.get(page.headers["location"])
            else:
                page.html = await page.text()
            page.problem = problem_on(page)
            return page

        return send

    async def add(self, name, url, **fields):
        return await (await self.form("add"))(name=name, url=url, **fields)

    async def do(self, action, name, **changes):
        return await (await self.form(action, name))(**changes)
