"""People and keys in Chromium, with every form sent twice over a slow network."""

import re

import pytest

from tests.interop.programs import chromium, driven
from tests.support.dashboards import wiki
from tests.support.signin import bearer, status_with

SETTINGS = {"access": {"dev": {"allow": ["wiki__*"]}}, "toolSets": {"finding": {"allow": ["wiki__find"]}}}


@pytest.fixture(scope="module")
async def browser():
    async with driven("browser.js", chromium()) as send:
        yield send


def key_in(seen):
    return re.search(r"tbk_[\w-]{43}", seen["text"])[0]


async def test_an_admin_and_a_member_run_an_account_from_start_to_end(browser, gateway):
    gw = await gateway({"wiki": wiki()}, team=True, **SETTINGS)

    async def sign_in(key, page):
        await browser("open", url=gw.url)
        await browser("enter", label="personal key", value=key)
        return await browser("follow", link=page)

    async def confirm(verb, subject):
        await browser("unfold", label=f"{verb} {subject}")
        return (await browser("pressTwice", button=f"Yes, {verb.lower()}"))["text"]

    admins_key = gw.key("root", admin=True)
    await sign_in(admins_key, "People")
    await browser("unfold", label="Add a person or a service")
    await browser("fill", label="Name", value="ana@example.com")
    assert "Added." in (await browser("pressTwice", button="Add"))["text"]
    refusal = (await browser("enter", label="Tool to explain", value="wiki__find"))["text"]
    assert 'may not use wiki__find: no rule in "access" applies' in refusal
    await browser("fill", label="Groups", value="dev")
    assert "Saved." in (await browser("pressTwice", button="Save"))["text"]
    first_key = key_in(await browser("pressTwice", button="Make the key"))

    await sign_in(first_key, "My keys and clients")
    await browser("fill", label="Label", value="Nightly")
    await browser("choose", label="Tool set", option="finding")
    seen = await browser("pressTwice", button="Make the key")
    nightly = key_in(seen)
    assert nightly not in (await browser("go", url=seen["url"]))["text"]
    assert list(await (await gw.client(path="/mcp/full", headers=bearer(nightly))).tools()) == ["wiki__find"]

    await gw.stop()
    gw = await gateway({"wiki": wiki()}, team=True, **SETTINGS)
    assert re.search(
        r"Nightly.*\s+Made .* Last used", (await sign_in(first_key, "My keys and clients"))["text"]
    )
    assert "Revoked." in await confirm("Revoke", "key Nightly")
    assert await status_with(gw, nightly) == 401

    await sign_in(admins_key, "People")
    await browser("enter", label="Search people", value="dev")
    await browser("follow", link="ana@example.com")
    assert "Disabled." in await confirm("Disable", "ana@example.com")
    assert await status_with(gw, first_key) == 401
    seen = await browser("pressTwice", button="Enable")
    assert ("Enabled." in seen["text"], "Enabled." in (await browser("go", url=seen["url"]))["text"]) == (
        True,
        False,
    )
    assert await status_with(gw, first_key) == 200
    assert "Their access has ended" in await confirm("Remove", "ana@example.com")
    assert await status_with(gw, first_key) == 401
    done = [row["action"] for row in await gw.audit(kind="admin", user="root", target="ana@example.com")]
    assert done == ["user add", "user update", "key create", "user disable", "user enable", "user remove"]
    assert (await browser("follow", link="All people"))["violations"] == []
