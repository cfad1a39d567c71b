"""`user`, `key`, `token` and `audit`."""

import json
import re
import time

import pytest
from typer.testing import CliRunner

from gateway.access.audit import AuditRecord
from gateway.access.audit.records import as_row
from gateway.cli.main import app
from tests.support.harness import Running
from tests.support.upstreams import child


@pytest.fixture
def installation(tmp_path):
    return Running(tmp_path)


@pytest.fixture
def toolbooth(installation):
    def run(*arguments, status=0):
        result = CliRunner().invoke(
            app, [*arguments, "--data-dir", str(installation.folder / "data")], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    return run


async def test_from_nothing_to_a_persons_call_and_its_audit_row(process):
    gw = await process.start({"s": child()}, auth={"enabled": True}, access={"dev": {"allow": ["s__*"]}})
    assert (await gw.command("user", "add", "ann", "--group", "dev", "--config", gw.file))[0] == 0
    _, key, _ = await gw.command("key", "create", "ann")
    assert re.fullmatch(r"tbk_[\w-]{43}\n", key)
    await (await gw.client(headers={"authorization": f"Bearer {key.strip()}"})).value("s__echo")
    await gw.stop()
    _, lines, _ = await gw.command("audit", "--json")
    rows = [json.loads(line) for line in lines.splitlines()]
    assert [(row["action"], row["target"]) for row in rows] == [
        ("user add", "ann"),
        ("key create", "ann"),
        ("tools/call", "echo"),
    ]
    assert key.strip() not in lines + gw.output


def test_people_are_added_changed_and_listed(toolbooth):
    toolbooth("user", "add", "bob")
    toolbooth("user", "add", "ann@example.com", "--group", "b", "--group", "a\x1b[2J", "--admin")
    toolbooth("user", "disable", "bob")
    assert toolbooth("user", "list").splitlines() == [
        "NAME             GROUPS    ADMIN  DISABLED  ISSUER  SUBJECT  SERVICE",
        "ann@example.com  a\ufffd[2J, b  yes    no        -       -        no",
        "bob              -         no     yes       -       -        no",
    ]
    assert "is disabled" in toolbooth("key", "create", "bob", status=1)
    toolbooth("user", "enable", "bob")
    toolbooth("user", "update", "ann@example.com", "--group", "")
    people = json.loads(toolbooth("user", "list", "--json"))
    assert [(p["groups"], p["admin"], p["disabled"]) for p in people] == [
        ([], True, False),
        ([], False, False),
    ]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["user", "add", "ann"], 1, "already"),
        (["user", "add", "(gateway)"], 2, "A name is"),
        (["user", "add", "bob", "--group", "a,b"], 2, "its own --group"),
        (["user", "update", "ann"], 2, "Say what to change"),
        (["user", "disable", "anne"], 1, "no user 'anne'"),
        (["key", "create", "anne"], 1, "toolbooth user add"),
        (["key", "revoke", "tbk_pasted"], 1, "toolbooth key list"),
        (["token", "revoke", "tba_pasted"], 1, "toolbooth token list"),
        (["audit", "--since", "yesterday"], 2, "--since must be"),
        (["audit", "--outcome", "denied"], 2, "refused"),
    ],
)
def test_a_mistake_is_explained(toolbooth, arguments, status, message):
    toolbooth("user", "add", "ann")
    said = toolbooth(*arguments, status=status)
    assert (message in said, "pasted" in said) == (True, False)


def test_the_trail_is_filtered_and_exported(toolbooth, installation):
    records = [
        AuditRecord(
            "call",
            "tools/call",
            "ok",
            "ann",
            server="git",
            target="push",
            arguments=b'{"n":1.10}',
            time=86_400,
        ),
        AuditRecord(
            "call",
            "tools/call",
            "refused",
            "bob",
            "Cursor",
            server="git",
            target="drop",
            time=time.time() - 7200,
        ),
        AuditRecord("sign-in", "key", "ok", "ann"),
    ]
    with installation.store() as store:
        store.audit.add([as_row(record) for record in records])

    def ids(*options):
        return [json.loads(line)["id"] for line in toolbooth("audit", "--json", *options).splitlines()]

    assert (ids(), ids("--limit", "2"), ids("--user", "ann"), ids("--kind", "sign-in")) == (
        [1, 2, 3],
        [2, 3],
        [1, 3],
        [3],
    )
    assert (
        ids("--server", "git", "--tool", "drop")
        == ids("--outcome", "refused")
        == ids("--client", "Cursor")
        == [2]
    )
    assert (ids("--since", "1h"), ids("--since", "1970-01-03", "--until", "1h")) == ([3], [2])
    first = toolbooth("audit", "--json").splitlines()[0]
    assert ('"time":"1970-01-02T00:00:00.000Z"' in first, '"arguments":{"n":1.10}' in first) == (True, True)
    assert re.search(r"bob +Cursor +tools/call +git +drop +refused", toolbooth("audit"))
