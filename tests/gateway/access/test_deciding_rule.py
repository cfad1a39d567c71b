import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.access.deciding_rule import deciding_rule
from gateway.access.identity import User
from gateway.access.policy import permissions_of, permits
from gateway.config import Config, Rule, ServerConfig
from gateway.config.team import ToolSet

CONFIG = Config(
    servers={
        "git": ServerConfig(command="x", deny_tools=("gc",)),
        "db": ServerConfig(command="x", allow_tools=("query",)),
        "old": ServerConfig(command="x", disabled=True),
    },
    access={
        "*": Rule(allow=("git__*",), read_only=True),
        "dev": Rule(allow=("*",), deny=("git__delete_*",)),
    },
    tool_sets={"pushing": ToolSet(allow=("git__push",))},
)


@pytest.mark.parametrize(
    ("groups", "tool_set", "server", "tool", "rule"),
    [
        (["dev"], None, "git", "push", 'access.dev.allow has "*"'),
        (["dev"], None, "git", "delete_repo", 'access.dev.deny has "git__delete_*"'),
        ([], None, "git", "push", "access.* has readOnly, and the tool is not known to be read-only"),
        ([], None, "db", "query", "nothing in access.* allows it"),
        (["dev"], None, "git", "gc", 'mcpServers.git.denyTools has "gc"'),
        (["dev"], None, "db", "drop", "mcpServers.db.allowTools does not include it"),
        (["dev"], None, "old", "x", "the server old is disabled"),
        (["dev"], "pushing", "git", "pull", "nothing in toolSets.pushing allows it"),
        (["dev"], "gone", "git", "pull", "the tool set gone is no longer configured"),
        (
            ["dev"],
            "pushing",
            "git",
            "push",
            'access.dev.allow has "*", and toolSets.pushing.allow has "git__push"',
        ),
    ],
)
def test_it_names_the_setting(groups, tool_set, server, tool, rule):
    permissions = permissions_of(CONFIG, User("ann", frozenset(groups)).within(tool_set))
    assert deciding_rule(CONFIG, permissions, server, tool, read_only=False) == rule


PATTERNS = st.lists(st.sampled_from(["*", "git__*", "git__a*", "*__ab", "db__*"]), max_size=2).map(tuple)
RULES = st.dictionaries(
    st.sampled_from("*xy"), st.builds(Rule, allow=PATTERNS, deny=PATTERNS, read_only=st.booleans())
)


@settings(derandomize=True, max_examples=300)
@given(RULES, RULES, st.frozensets(st.sampled_from("xy")), st.sampled_from(["ab", "c", None]), st.booleans())
def test_the_words_agree_with_the_decision(access, sets, narrowed, tool, read_only):
    sets.pop("*", None)
    config = Config(servers=CONFIG.servers, access=access, tool_sets=sets)
    asked = (
        config,
        permissions_of(config, User("ann", frozenset("x"), tool_sets=narrowed)),
        "git",
        tool,
        read_only,
    )
    says_allowed = all(re.match(r"\S+\.allow has", part) for part in deciding_rule(*asked).split(", and "))
    assert says_allowed == permits(*asked)
