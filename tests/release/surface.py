"""Describing the public surface in plain values, and comparing two descriptions.

A description maps each owner, such as a command, a section of the configuration or a tool, to the names of
its "required" and "optional" members. No name in it comes from the Python, which is free to change.
"""

import re
from pathlib import Path
from typing import get_args

import msgspec
import typer

from gateway.cli.main import app
from tests.support.clients import APPS
from tests.support.signin import bearer
from tests.support.upstreams import child

ROOT = Path(__file__).parent.parent.parent
MODES = ("local", "team")


def members(required=(), optional=()):
    return {"required": sorted(set(required)), "optional": sorted(set(optional) - set(required))}


def breaks(pinned, current):
    """List what would stop something that was written against `pinned` from working."""
    found = [f"{owner} is gone" for owner in pinned if owner not in current]
    for owner in pinned.keys() & current.keys():
        before, now = pinned[owner], current[owner]
        lost = {*before["required"], *before["optional"]} - {*now["required"], *now["optional"]}
        found += [f"{owner}: {name} is gone" for name in lost]
        found += [f"{owner}: {name} is now required" for name in {*now["required"]} - {*before["required"]}]
    return sorted(found)


def _choices(annotation):
    if isinstance(annotation, str):
        return [annotation]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def commands(command=None, name="toolbooth"):
    """Describe each command's arguments by position, and its flags with their choices and variables."""
    command, required, optional, position = command or typer.main.get_command(app), [], [], 0
    for parameter in command.params:
        if parameter.param_type_name == "argument":
            names = [f"argument {(position := position + 1)}"]
        else:
            value = "" if parameter.is_flag else " VALUE"
            names = [flag + value for flag in (*parameter.opts, *parameter.secondary_opts)]
        (required if parameter.required else optional).extend(names)
        optional += [f"{names[0]} = {choice}" for choice in _choices(parameter.type_descriptor.annotation)]
        optional += [f"{names[0]} from ${parameter.envvar}"] if parameter.envvar else []
        optional += [f"{names[0]} repeated"] if parameter.multiple or parameter.nargs == -1 else []
    described = {name: members(required, optional)}
    for word, subcommand in getattr(command, "commands", {}).items():
        described |= commands(subcommand, f"{name} {word}")
    return described


def variables():
    """Describe the environment variables whose names the shipped source holds as whole strings."""
    files = [file for top in ROOT.glob("*/__init__.py") for file in top.parent.rglob("*.py")]
    shipped = [file for file in files if file.relative_to(ROOT).parts[0] not in ("tests", "benchmarks")]
    source = "".join(file.read_text("utf-8") for file in shipped)
    return {"environment": members(optional=re.findall(r'"((?:TOOLBOOTH|MCP|OTEL)_[A-Z_]+)"', source))}


def in_schema(name, schema):
    """Describe each object in a JSON Schema by its path, with its keys and the choices that they have."""
    described = {}

    def add(owner, required=(), optional=()):
        known = described.get(owner, members())
        described[owner] = members([*known["required"], *required], [*known["optional"], *optional])

    def visit(path, part):
        if not isinstance(part, dict):
            return
        if "$ref" in part:
            visit(path, schema["$defs"][part["$ref"].rpartition("/")[2]])
        if choices := part.get("enum", [part["const"]] if "const" in part else []):
            add(path, optional=[f"= {choice}" for choice in choices])
        if "properties" in part:
            add(path, part.get("required", ()), part["properties"])
        for key, value in part.get("properties", {}).items():
            visit(f"{path}.{key}", value)
        for each in (part.get("additionalProperties"), part.get("items")):
            visit(f"{path}.*", each)
        for alternative in part.get("anyOf", ()):
            visit(path, alternative)

    add(name)
    visit(name, schema)
    return described


async def serve(gateway, mode):
    """Start a gateway that has every route and tool of its mode. Returns it, and an admin's headers."""
    servers = {"s": child(), "personal": child(env={"TOKEN": "${user:TOKEN}"})}
    gw = await gateway(servers, team=mode == "team", dashboard={"enabled": True}, maxResultTokens=10_000)
    return gw, bearer(gw.key("ada", admin=True)) if mode == "team" else {}


def events(gw):
    """Describe the events that a gateway takes from other replicas, by their tags."""
    schemas = {tag: msgspec.json.schema(kind) for tag, kind in gw.gateway.bus.kinds_by_tag.items()}
    return {
        path: fields for tag, schema in schemas.items() for path, fields in in_schema(tag, schema).items()
    }


async def tools(gw, headers):
    """Describe the gateway's own tools and the dashboard's, on each route that lists them."""
    described = {}
    for path in ("/mcp", "/mcp/names", "/mcp/full", "/mcp/servers/dashboard"):
        client = await gw.client(path=path, capabilities=APPS, headers=headers)
        for name, tool in (await client.tools()).items():
            if not name.startswith(("s__", "personal__")):
                described |= in_schema(f"{path} {name}", tool["inputSchema"])
    return described
