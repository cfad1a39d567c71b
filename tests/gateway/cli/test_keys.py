import json
import time
from contextlib import closing
from datetime import datetime

import pytest

from gateway.store import default_data_dir, open_store
from tests.support.signin import quick_removals  # noqa: F401


@pytest.fixture
def cli(cli):
    cli.files["project"].write_text('{"auth": {}, "toolSets": {"deploy": {"allow": ["*"]}}}')
    cli("user", "add", "ann")
    return cli


def test_a_key_has_a_label_an_expiry_and_a_set(cli):
    cli("key", "create", "ann", "--label", " Nightly  build ", "--expires", "30d", "--set", "deploy")
    cli("key", "create", "ann", "--expires", "2099-01-31")
    first, second = cli.json("key", "list")
    assert (first["label"], first["set"], first["lastUsed"]) == ("Nightly build", "deploy", None)
    assert datetime.fromisoformat(first["expires"]).timestamp() == pytest.approx(
        time.time() + 30 * 86_400, abs=60
    )
    assert (second["label"], second["set"], second["expires"]) == (None, None, "2099-01-31T00:00:00Z")


@pytest.mark.parametrize(
    ("option", "value", "said"),
    [
        ("--expires", "soon", "must be an age"),
        ("--expires", "", "must be an age"),
        ("--expires", "2001-01-01", "must lie ahead"),
        ("--expires", "0s", "must lie ahead"),
        ("--expires", "999999999w", "100 years"),
        ("--set", "deplyo", "Did you mean"),
        ("--set", "", "is empty"),
        ("--label", "\x1b[2J", "printable"),
    ],
)
def test_bad_terms_make_no_key(cli, option, value, said):
    assert said in cli("key", "create", "ann", option, value, status=2).stderr
    assert cli.json("key", "list") == []


def test_odd_text_is_kept_or_refused_in_words(cli):
    cli("key", "create", "ann", "--label", label := "\U0001f469\u200d\U0001f4bb laptop")
    assert cli.json("key", "list")[0]["label"] == label
    cli("user", "update", "ann", "--group", "b\udcfcro")
    assert cli.json("user", "list")[0]["groups"] == ["b?ro"]
    for command in (["key", "create"], ["key", "revoke"], ["token", "revoke"], ["user", "disable"]):
        assert "There is no" in cli(*command, "\udcff", status=1).stderr
    cli.files["project"].unlink()
    assert "No tool set can be called" in cli("key", "create", "ann", "--set", "a,b", status=2).stderr


def test_an_admin_whom_the_provider_no_longer_admits_is_no_way_in(cli):
    oidc = {"issuer": "https://id.example.com", "clientId": "c", "allow": {"groups": ["staff"]}}
    cli.files["project"].write_text(json.dumps({"auth": {"oidc": oidc}}))
    with closing(open_store(default_data_dir(), None)) as store:
        store.users.signed_in(oidc["issuer"], "1", {"groups": ["alumni"]}, "leaver")
    for name in ("ann", "leaver"):
        cli("user", "update", name, "--admin")
    cli("key", "create", "ann")
    assert "last admin" in cli("user", "remove", "ann", status=1).stderr
    assert "no admin can sign in" in cli("user", "disable", "ann").stderr


@pytest.mark.usefixtures("quick_removals")
def test_shutting_out_the_last_admin_is_warned_of_and_removing_them_is_refused(cli):
    cli("user", "update", "ann", "--admin")
    cli("key", "create", "ann")
    assert "last admin" in cli("user", "remove", "ann", status=1).stderr
    assert cli.json("user", "list")[0]["disabled"] is False
    assert "no admin can sign in" in cli("user", "disable", "ann").stderr
    cli("user", "enable", "ann")
    cli("user", "remove", "ann", "--force")
    assert cli.json("user", "list") == cli.json("key", "list") == []
    assert "no user 'ann'" in cli("user", "remove", "ann", status=1).stderr
