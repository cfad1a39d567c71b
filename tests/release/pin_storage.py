"""Makes the checked-out commit's data folder and backup, by using a gateway. See README.md."""

import gzip
import json
import re
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

from tests.release.releases import HERE, folder_for_head
from tests.release.stage import (
    GATEWAY,
    QUERY,
    QUESTION,
    SIGN_ON,
    WIKI,
    audit_rows,
    client_with,
    model_loaded,
    totals,
)
from tests.support.clients import ANSWERS_ALL, APPS, text_of
from tests.support.guarded import approve, link_in, open_as, post_form, provider_link
from tests.support.providers import CLIENT_ID, CLIENT_SECRET
from tests.support.signin import OAuthClient

PERSONAL = {"command": "sample-mcp", "args": ["--personal"], "env": {"TOKEN": "${user:TOKEN}"}}
LOCAL = {"publicUrl": GATEWAY, "mcpServers": {"memo": {"command": "sample-mcp"}, "diary": PERSONAL}}
TEAM = {
    "publicUrl": GATEWAY,
    "mcpServers": {
        "notes": {"command": "sample-mcp", "args": ["--common"], "maxResultTokens": 200},
        "tracker": PERSONAL,
        "wiki": {"url": f"{WIKI}/mcp"},
        "status": {"url": f"{WIKI}/json", "oauth": {"shared": True}},
    },
    "auth": {
        "oidc": {
            "issuer": SIGN_ON,
            "clientId": CLIENT_ID,
            "clientSecret": CLIENT_SECRET,
            "allow": {"domains": ["example.com"]},
        }
    },
    "access": {"*": {"allow": ["notes__*", "wiki__*", "status__*"]}, "backend": {"allow": ["*"]}},
    "audit": {"storeArguments": True, "storeResults": True},
    "dashboard": {"enabled": True},
}
PEOPLE = {
    "ada": ["--admin", "--group", "backend"],
    "ann": ["--group", "backend", "--group", "büro"],
    "bob": ["--group", "sales"],
    "dan": [],
}


def cookies(browser):
    return {cookie.key: cookie.value for cookie in browser.http.cookie_jar}


def field(page, name):
    return re.search(rf'name="{name}" value="([^"]*)"', page.html)[1]


async def use_alone(stage):
    gw, browser = await stage.serve(LOCAL), await stage.browser()
    await post_form(browser, await browser.get(f"{GATEWAY}/connect/diary"), **{"secret.TOKEN": "my-diary"})
    client = await gw.client()
    for name in ("memo__falcon", "diary__falcon"):
        assert text_of(await client.call(name)) == "flown"
    await gw.stop()


async def sign_in(stage, gw):
    """Ann's client has a secret, and has refreshed once. Eve comes from the provider. Bob is half-way."""
    client = OAuthClient(gw, await stage.browser())
    secret = (await client.register(token_endpoint_auth_method="client_secret_post")).data["client_secret"]
    first = (await client.redeem(await client.code("ann"), client_secret=secret)).data
    tokens = (await client.refresh(first, client_secret=secret)).data
    facts = {"client": {"client_id": client.client_id, "client_secret": secret}, "tokens": tokens}

    public = OAuthClient(gw, await stage.browser())
    await public.register(client_name="Public client")
    stage.sign_on.claims = {"email": "eve@example.com", "groups": ["backend"]}
    page = await public.browser.submit(await public.authorize(), choice="oidc")
    for _ in range(2):
        page = await public.browser.get(page.location)
    facts["provider_tokens"] = (await public.redeem(page.location.query["code"])).data

    public.browser = await stage.browser()
    facts["code"] = {
        "client_id": public.client_id,
        "verifier": public.verifier,
        "code": await public.code("bob"),
    }
    return facts


async def connect(stage, gw):
    ann, browser = await gw.client(user="ann"), await stage.browser()
    link = link_in(await ann.failure("wiki__whoami"))
    await approve(browser, await open_as(gw, browser, link, "ann"), "ann at the wiki")
    page = await browser.get(f"{GATEWAY}/connect/tracker")
    await post_form(browser, page, **{"secret.TOKEN": "anns-tracker-token"})
    assert await ann.value("wiki__whoami") == "ann at the wiki"
    assert text_of(await ann.call("tracker__falcon")) == "flown"
    assert link_in(await ann.failure("wiki__erase")) == link  # leaves the scope that it lacked

    admin, bob = await stage.browser(), await stage.browser()
    await approve(admin, await open_as(gw, admin, f"{GATEWAY}/connect/status", "ada"), "the team")
    assert await ann.value("status__whoami") == "the team"
    begun = provider_link(await open_as(gw, bob, f"{GATEWAY}/connect/wiki", "bob"))
    provider = stage.provider
    return {
        "browser": {"cookies": cookies(browser), "form_token": field(page, "form_token")},
        "connect_link": link,
        "connecting": {"cookies": cookies(bob), "link": str(begun)},
        "provider": {
            "clients": list(provider.clients),
            **{
                kind: {token: vars(grant) for token, grant in getattr(provider, kind).items()}
                for kind in ("access", "refresh")
            },
        },
    }


async def call(gw):
    ann = await gw.client(user="ann", capabilities=ANSWERS_ALL)
    await model_loaded(gw)
    await ann.search(query=QUERY)
    await ann.call("notes__falcon", build=7)
    await (await gw.client(user="bob")).failure("notes__fail")
    legacy = await gw.client("legacy", user="ann", capabilities=APPS, name="Old client")
    return {
        "result_id": re.search(r'id "(\w+)"', text_of(await ann.call("notes__export")))[1],
        "request_state": (await ann.call("notes__ask", **QUESTION))["requestState"],
        "session_id": legacy.headers["mcp-session-id"],
    }


async def test_pin(stage, cli, monkeypatch, tmp_path):
    folder = folder_for_head()
    monkeypatch.setenv("LOGNAME", "operator")  # commands are audited under this name
    await stage.start_upstreams()
    await use_alone(stage)

    gw = await stage.serve(TEAM, toolSearch={"model": None})
    for name, options in PEOPLE.items():
        cli("user", "add", name, *options)
        gw.keys[name] = cli("key", "create", name).stdout.strip()
    revoked = cli("key", "create", "bob")
    assert text_of(await (await client_with(gw, revoked.stdout.strip())).call("notes__falcon")) == "flown"
    cli("key", "revoke", re.search(r"That is key (\S+)", revoked.stderr)[1])
    cli("user", "disable", "dan")
    facts = {"keys": gw.keys, "revoked_key": revoked.stdout.strip()}
    facts |= await sign_in(stage, gw) | await connect(stage, gw) | await call(gw)
    brief = {**TEAM, "audit": {}}  # or the reports would be most of the trail
    gw.reload(brief.pop("mcpServers"), **brief)
    facts["totals"] = await totals(await gw.client(user="ada"))
    await gw.stop()
    facts["lists"] = {kind: cli.json(kind, "list") for kind in ("user", "key", "token")}
    facts["audit"] = audit_rows(cli)
    cli("backup", folder / "toolbooth.backup", "--overwrite")
    facts["now"] = time.time()

    with closing(sqlite3.connect(stage.data / "toolbooth.db")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        assert [t for t in tables if not database.execute(f"SELECT 1 FROM {t}").fetchone()] == []
    (folder / "data").mkdir(exist_ok=True)
    for name in ("toolbooth.db", "secret.key"):
        shutil.copyfile(stage.data / name, folder / "data" / name)
    for name, value in (("local", LOCAL), ("team", TEAM), ("facts", facts)):
        (folder / f"{name}.json").write_text(json.dumps(value, indent=1) + "\n")

    written = b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())
    written += gzip.decompress((folder / "toolbooth.backup").read_bytes())
    for path in (HERE.parent.parent, tmp_path.parent, Path.home(), Path(sys.prefix)):
        assert bytes(path) not in written
