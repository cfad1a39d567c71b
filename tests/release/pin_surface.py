"""Writes down the checked-out commit's public surface. See README.md."""

import json

from fastapi import FastAPI

from tests.release import surface
from tests.release.releases import folder_for_head

MCP_ROUTES = ("/mcp", "/mcp/", "/mcp/names", "/mcp/full", "/mcp/servers/{server}")
"""These are matched by hand, ahead of the router."""


def as_lines(section):
    return ",\n".join(
        f"  {json.dumps(owner)}: {json.dumps(value)}" for owner, value in sorted(section.items())
    )


async def test_pin(gateway, cli, monkeypatch):
    apps, create = [], FastAPI.__init__
    monkeypatch.setattr(
        FastAPI, "__init__", lambda app, **options: apps.append(app) or create(app, **options)
    )
    pinned = {
        "commands": surface.commands(),
        "variables": surface.variables(),
        "config": surface.in_schema("config", json.loads(cli("schema").stdout)),
    }
    for mode in surface.MODES:
        gw, headers = await surface.serve(gateway, mode)
        routes = dict.fromkeys(MCP_ROUTES, ("get", "post")) | apps.pop().openapi()["paths"]
        pinned[f"{mode} routes"] = {path: sorted(map(str.upper, methods)) for path, methods in routes.items()}
        pinned[f"{mode} tools"] = await surface.tools(gw, headers)
        await gw.stop()
    pinned["events"] = surface.events(gw)
    sections = ",\n".join(f' "{name}": {{\n{as_lines(section)}\n }}' for name, section in pinned.items())
    (folder_for_head() / "surface.json").write_text(f"{{\n{sections}\n}}\n")
