from types import SimpleNamespace

import pytest

from adapters.client.incoming import possible_causes
from adapters.protocol.mcp import missing_capability


def call(client, input_requests=()):
    return SimpleNamespace(caller=SimpleNamespace(client_id=client), input_requests=input_requests)


OUR_OWN = SimpleNamespace(caller=None, input_requests=())


@pytest.mark.parametrize(
    ("calls", "users", "positions"),
    [
        ([], ["ann"], []),
        ([OUR_OWN], ["ann"], []),
        ([call("cursor"), OUR_OWN], ["ann"], [0]),
        ([call("cursor"), call("cursor")], ["ann"], [0, 1]),
        ([call("cursor")], ["ann", "bob"], []),
        ([call("cursor"), call("claude")], ["ann"], []),
        ([call("cursor"), call("claude", ["waiting"])], ["ann"], [0]),
    ],
)
def test_an_unlabelled_input_request_has_causes_only_if_all_are_one_clients(calls, users, positions):
    assert possible_causes(calls, users) == [calls[position] for position in positions]


@pytest.mark.parametrize(
    ("declared", "method", "params", "missing"),
    [
        ({"elicitation": {}}, "elicitation/create", {}, None),
        ({"elicitation": {}}, "elicitation/create", {"mode": "url"}, {"elicitation": {"url": {}}}),
        ({"elicitation": {"url": {}}}, "elicitation/create", {}, {"elicitation": {"form": {}}}),
        ({"sampling": {}}, "sampling/createMessage", {}, None),
        ({"sampling": {}}, "sampling/createMessage", {"tools": []}, {"sampling": {"tools": {}}}),
        ({"sampling": {}}, "roots/list", {}, {"roots": {}}),
        ({"roots": {}}, "tools/call", {}, {"tools": {}}),
    ],
)
def test_a_client_is_asked_only_what_it_declared(declared, method, params, missing):
    assert missing_capability(declared, method, params) == missing
