"""The warnings of `check` and `user` about patterns and groups that match nothing."""

import json
from contextlib import closing

import pytest

from gateway.store import open_store
from tests.support.scripted import tool
from tests.support.upstreams import child

TOOLS = {"tools": [tool("delete_repository"), tool("list_issues")]}
RULES = {"*": {"allow": ["*"]}, "backend": {"allow": ["*"]}}
OIDC = {"issuer": "https://id.example.com", "clientId": "a", "allow": {"groups": ["staff"]}}


def write(cli, servers, **settings):
    cli.files["project"].write_text(json.dumps({"mcpServers": servers, **settings}))


def test_each_pattern_that_matches_nothing_is_named_with_the_nearest_tool(cli):
    entry = child(
        TOOLS,
        allowTools=["*", "gh__list_issues"],
        denyTools=["delete-*", "delete_*"],
        readOnlyTools=["lisst_*", "zzz"],
        alwaysLoad=["listIssues"],
        searchPhrases={"list_isues": ["bugs"], "list_issues": ["bugs"]},
    )
    rule = {"allow": ["*", "gh__list_*", "gh__list_isues", "*__health"], "deny": ["*__Delete_*", "hg__*"]}
    write(cli, {"gh": entry}, access={"*": rule}, toolSets={"ci": {"deny": ["hg__*", "gh__zzz"]}})
    none, issues = "matches none of its tools.", "Did you mean 'list_issues'?"
    assert cli.json("check")["warnings"] == [
        "access.*: 'hg__*' matches no configured server.",
        "toolSets.ci: 'hg__*' matches no configured server.",
        f"mcpServers.gh.allowTools: 'gh__list_issues' {none} {issues}",
        f"mcpServers.gh.denyTools: 'delete-*' {none} Did you mean 'delete_repository'?",
        f"mcpServers.gh.readOnlyTools: 'lisst_*' {none} {issues}",
        f"mcpServers.gh.readOnlyTools: 'zzz' {none}",
        f"mcpServers.gh.alwaysLoad: 'listIssues' {none} {issues}",
        f"mcpServers.gh.searchPhrases: 'list_isues' {none} {issues}",
        "toolSets.ci.deny: 'gh__zzz' matches no tool.",
        "access.*.allow: 'gh__list_isues' matches no tool. Did you mean 'gh__list_issues'?",
        "access.*.deny: '*__Delete_*' matches no tool. Did you mean 'gh__delete_repository'?",
    ]
    said = cli("check").stderr
    assert "Warning: mcpServers.gh.denyTools: 'delete-*'" in said
    assert "No faults" not in said


def test_a_server_whose_whole_list_is_not_known_is_not_judged(cli):
    unknown = {
        "down": {"command": "no-such-program"},
        "off": child(disabled=True),
        "locked": child(env={"K": "${user:K}"}),
        "personal": child(env={"WHO": "${person:name}"}),
        "cut": child({"page": 1, "paging": "fail"}),
    }
    servers = {name: {**entry, "denyTools": ["nothing"]} for name, entry in unknown.items()}
    deny = [f"{name}__nothing" for name in (*unknown, "*")]
    servers["web"] = child(preset="playwright")
    write(cli, servers, auth={}, access={"*": {"deny": deny}}, sandbox=False)
    assert cli.json("check", status=1)["warnings"] == []
    assert cli.json("check", "web")["warnings"] == []


@pytest.mark.parametrize("command", ["add", "update"])
def test_giving_a_group_that_no_rule_names_draws_a_hint(cli, command):
    write(cli, {}, access=RULES)
    if command == "update":
        cli("user", "add", "cy")
    said = cli("user", command, "cy", "--group", "bakend", "--group", "backend").stderr
    assert said.count("Warning") == 1
    assert "cy is in the group 'bakend', which no rule in \"access\" names. Did you mean 'backend'?" in said
    assert cli.json("user", "list")[0]["groups"] == ["backend", "bakend"]


def test_groups_are_compared_with_the_rules_both_ways(cli, tmp_path):
    write(cli, {}, auth={}, access=RULES)
    assert cli.json("check", "--no-connect")["warnings"] == []
    assert not (tmp_path / "home").exists()
    cli("user", "add", "cy", "--group", "bakend")
    assert cli.json("check", "--no-connect")["warnings"] == [
        "cy is in the group 'bakend', which no rule in \"access\" names. Did you mean 'backend'?",
        "access.backend: nobody is in this group.",
    ]


def test_a_providers_groups_draw_a_warning_only_for_their_case(cli, tmp_path):
    write(cli, {}, auth={"oidc": OIDC}, access={**RULES, "Acme/Ops": {}})
    with closing(open_store(tmp_path / "data", None)) as store:
        store.users.signed_in(OIDC["issuer"], "1", {"groups": ["staff", "backends", "acme/ops"]}, "ann")
    assert cli.json("check", "--data-dir", tmp_path / "data")["warnings"] == [
        "access.Acme/Ops: nobody is in this group. Did you mean 'acme/ops'?"
    ]


@pytest.mark.parametrize("content", ["{}", "{ broken"])
def test_without_rules_to_compare_with_a_group_draws_no_hint(cli, content):
    cli.files["project"].write_text(content)
    assert "Warning" not in cli("user", "add", "cy", "--group", "backend").stderr


def approved_by(*groups):
    return {"gh": child(TOOLS, sandbox=False, toolRules={"delete_*": {"approval": groups}})}


def test_a_group_that_only_approves_draws_no_hint(cli):
    write(cli, approved_by("leads"), auth={}, access={"*": {"allow": ["*"]}})
    assert "Warning" not in cli("user", "add", "cy", "--group", "leads").stderr
    assert "Did you mean 'leads'?" in cli("user", "add", "di", "--group", "leeds").stderr


def test_an_approval_that_nobody_can_give_is_named(cli):
    def warnings(*groups, **settings):
        write(cli, approved_by(*groups), **settings)
        return cli.json("check", "--no-connect")["warnings"]

    rule = "mcpServers.gh.toolRules: 'delete_*' needs"
    assert warnings("leads") == [f'{rule} another person\'s approval. Switch "auth" on, or make it "self".']
    assert warnings("leads", auth={}) == []
    cli("user", "add", "cy", "--group", "lead")
    cli("user", "add", "ci", "--service", "--group", "leads")
    assert warnings("leads", auth={}) == [
        f"{rule} approval from a member of leads, and there is none. Did you mean 'lead'?"
    ]
    assert warnings("leads", "lead", auth={}) == warnings("*", auth={}) == []
    assert warnings("leads", auth={"oidc": OIDC}) == []


def test_rules_that_leave_a_parameter_no_value_are_named(cli):
    tools = [tool(name, {"owner": {}, "state": {"enum": ["open"]}}) for name in ("get", "list", "fine")]
    rules = {
        "*": {"arguments": {"owner": {"const": "acme"}}},
        "get": {"arguments": {"owner": {"const": "other"}}},
        "list": {"arguments": {"state": {"enum": ["OPEN"]}}},
    }
    write(cli, {"gh": child({"tools": tools}, toolRules=rules)})
    assert [warning.partition(": ")[2] for warning in cli.json("check")["warnings"]] == [
        "'get' cannot be called, because the rules for owner contradict each other.",
        "'list' cannot be called, because the rules for state allow none of the values "
        "that the server takes.",
    ]
