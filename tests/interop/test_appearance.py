"""Every page and view in Chromium: light, dark and on a phone, with data and without.

Screenshots are left in each test's folder. With TOOLBOOTH_IMAGES set, the manual's two are written there.
"""

import os
from pathlib import Path

import pytest

from tests.interop import sample_team
from tests.interop.programs import chromium, driven
from tests.support.signin import bearer

PAGES = ["", "connections", "keys", "tools", "tools?q=open+a+pull+request", "usage", "approvals"]
PAGES += [f"admin/{name}" for name in ("servers", "review", "usage", "people", "audit")]
PAGES += ["tools?name=github__create_issue", "admin/usage?by=person", "admin/servers/new?preset=github"]
OF_A_TEAM = ["admin/people/support?tool=wiki__get_page", "admin/server/staging"]
SCREENS = {"light": ("light", 1200), "dark": ("dark", 1200), "phone": ("light", 340)}
SALES = [
    {"month": f"2026-{n:02}", "orders": 900 + 70 * n + 130 * (n % 3), "refunds": 40 + 9 * n}
    for n in range(1, 9)
]


@pytest.fixture(params=["team", "empty"])
async def gw(request, gateway):
    return await (
        sample_team.start(gateway) if request.param == "team" else gateway({}, dashboard={"enabled": True})
    )


def for_manual(name):
    return (folder := os.environ.get("TOOLBOOTH_IMAGES")) and str(Path(folder, name).absolute())


async def test_the_console_fits_every_screen(gw, tmp_path):
    backgrounds = {}
    async with driven("browser.js", chromium()) as browser:
        await browser("open", url=gw.url)
        if gw.team:
            await browser("screenshot", path=str(tmp_path / "sign-in.png"))
            await browser("enter", label="personal key", value=gw.key("admin"))
        for screen, (scheme, width) in SCREENS.items():
            for number, page in enumerate(PAGES + OF_A_TEAM * gw.team):
                await browser("go", url=f"{gw.url}/{page}", width=width, colorScheme=scheme)
                seen = await browser("screenshot", path=str(tmp_path / f"{screen}-{number}.png"))
                assert "Connect a client" in seen["text"], page
                assert (seen["violations"], seen["overflows"]) == ([], False), (page, screen)
                backgrounds[scheme] = seen["background"]
        if gw.team and (path := for_manual("console.png")):
            await browser("go", url=f"{gw.url}/admin/usage?period=24h", width=1200)
            await browser("screenshot", path=path, fullPage=False)
    assert backgrounds["light"] != backgrounds["dark"]


async def test_the_app_fits_every_screen(gw, tmp_path):
    caller = {"url": gw.url + "/mcp", "headers": bearer(gw.key("admin")) if gw.team else {}}
    rows = {"rows": SALES, "kind": "bar", "title": "Orders by month"} if gw.team else {"rows": []}
    async with driven("app-browser.js", chromium()) as browser:

        async def look_at(view):
            for screen, (theme, width) in SCREENS.items():
                await browser("restyle", context={"theme": theme})
                seen = await browser(
                    "screenshot", path=str(tmp_path / f"{screen}-{view}.png"), width=min(width, 760)
                )
                assert (seen["faults"], seen["overflows"]) == ([], False), (view, screen)

        await browser("show", tool="dashboard__overview", until="Updated", **caller)
        if gw.team and (path := for_manual("app.png")):
            await browser("screenshot", path=path, width=760)
        await look_at("overview")
        await browser(
            "click", table="servers", button="github" if gw.team else "dashboard", until="← Overview"
        )
        await look_at("details")
        await browser("show", tool="dashboard__visualize", input=rows, until="rows", **caller)
        await look_at("rows")
