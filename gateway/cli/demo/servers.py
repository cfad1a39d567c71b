"""The demo's configuration."""

import sys
from collections.abc import Mapping
from pathlib import Path

from gateway.config import Config, ServerConfig

NPM_SERVERS = {
    "filesystem": ("@modelcontextprotocol/server-filesystem@2026.8.31", "Files in a scratch folder"),
    "github": (
        "@modelcontextprotocol/server-github@2025.4.8",
        "GitHub repositories, issues and pull requests",
    ),
    "memory": ("@modelcontextprotocol/server-memory@2026.8.31", "A knowledge graph to remember things in"),
    "playwright": ("@playwright/mcp@0.0.83", "A web browser"),
}

# A child process inherits few variables, but npx needs these to download behind a company proxy.
_NPX_SETTINGS = frozenset(
    {
        "http_proxy",
        "https_proxy",
        "no_proxy",
        "node_extra_ca_certs",
        "npm_config_cache",
        "npm_config_registry",
    }
)
_DOWNLOAD_MS = 300_000


def demo_config(scratch: Path, environ: Mapping[str, str], *, with_npm: bool) -> Config:
    tasks = str(Path(__file__).with_name("tasks.py"))
    servers = {"tasks": ServerConfig(command=sys.executable, args=(tasks,), description="A to-do list")}
    env = {name: f"${{{name}}}" for name in environ if name.lower() in _NPX_SETTINGS}
    args = {"filesystem": [str(scratch)], "playwright": ["--headless", "--isolated"]}
    for name, (package, description) in NPM_SERVERS.items() if with_npm else ():
        servers[name] = ServerConfig(
            command="npx",
            args=("--yes", "--prefer-offline", package, *args.get(name, ())),
            env={**env, "MEMORY_FILE_PATH": str(scratch / "memory.jsonl")} if name == "memory" else env,
            cwd=str(scratch),
            description=description,
            startup_timeout=_DOWNLOAD_MS,
        )
    return Config(servers=servers)
