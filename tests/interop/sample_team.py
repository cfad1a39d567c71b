"""A made-up team with two weeks of made-up calls, for looking at the pages."""

import math
import random
import time

from gateway.access.audit.records import AuditRecord, as_row
from tests.support.harness import free_port
from tests.support.scripted import tool
from tests.support.upstreams import child

PEOPLE = {"admin": ["platform"], "backend-dev": ["backend"], "frontend-dev": ["frontend"], "support": []}

# A description, the typical milliseconds, and what it has tools for.
_SERVERS = {
    "github": (
        "Repositories, issues and pull requests",
        320,
        "pull_request issue commit branch release review",
    ),
    "postgres": ("The read replica", 45, "table index query_plan"),
    "sentry": ("Errors and traces", 610, "event trace project alert"),
    "wiki": ("The team's handbook", 140, "page comment space"),
}
_VERBS = {"get": "Fetch one", "search": "Search for one", "create": "Create one", "update": "Change one"}
_PARAMETERS = {
    name: {"type": "string", "description": f"The {name} to use. Leave it out to get the account's default."}
    for name in ("owner", "project", "filter", "sort", "cursor", "fields")
}


def _tools(things):
    return [
        tool(
            f"{verb}_{thing}",
            _PARAMETERS,
            description=f"{words} {thing.replace('_', ' ')} in a project that you have access to.",
            annotations={"readOnlyHint": verb in ("get", "search")},
        )
        for thing in things.split()
        for verb, words in _VERBS.items()
    ]


def servers():
    working = {
        name: child({"tools": _tools(things)}, description=description)
        for name, (description, _, things) in _SERVERS.items()
    }
    return {
        **working,
        "linear": child(env={"KEY": "${user:LINEAR_API_KEY}"}, description="Tickets and roadmaps"),
        "staging": {"type": "http", "url": f"http://127.0.0.1:{free_port()}/mcp"},
    }


def add_history(gw):
    chance, now, rows = random.Random(6), time.time(), []
    tools = [
        (name, each["name"], ms) for name, (_, ms, things) in _SERVERS.items() for each in _tools(things)
    ]
    weights = [chance.paretovariate(1.5) for _ in tools]
    for hour in range(14 * 24):
        time_of_day = 15 - 12 * math.cos(((now / 3600 - hour) % 24 - 2) / 24 * math.tau)
        for _ in range(round(time_of_day * chance.uniform(0.6, 1.5) * (1.2 - hour / 700))):
            [(server, name, ms)] = chance.choices(tools, weights)
            [outcome] = chance.choices(["ok", "error", "invalid"], [95, ms / 100, 1])
            [person] = chance.choices(list(PEOPLE), [3, 6, 4, 1])
            took, began = ms * chance.lognormvariate(0, 0.6), now - (hour + chance.random()) * 3600
            if chance.random() < 0.04:
                server, name, outcome, took = None, "search_tools", "ok", took / 20
            client = chance.choice(["Claude Code", "Cursor"])
            record = AuditRecord("call", "tools/call", outcome, person, client, None, server, name, took)
            record.time, record.result_bytes = began, 2_400
            rows.append(as_row(record))
    with gw.store() as store:
        store.audit.add(rows)
        while store.rollups.catch_up():
            pass


async def start(gateway):
    gw = await gateway(servers(), team=True, dashboard={"enabled": True})
    for person, groups in PEOPLE.items():
        gw.key(person, groups, admin=person == "admin")
    add_history(gw)
    return gw
