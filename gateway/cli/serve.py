"""`toolbooth serve`."""

import logging
import os
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from gateway.access.oauth_server.metadata import CALLBACK
from gateway.app import Environment, Gateway
from gateway.cli.config_watcher import Reloader
from gateway.cli.process import on_signal
from gateway.config import Config
from gateway.console.client_setup import launch_command
from gateway.server import serving
from gateway.store import default_data_dir
from gateway.upstream.credentials.oauth_client import callback_url
from gateway.upstream.sandbox.settings import warnings_about

logger = logging.getLogger(__name__)

_HOW_TO_ADD = """No servers are configured yet. Add some {where}, and they are picked up at once:

  toolbooth import .mcp.json{option}
  toolbooth add{option} memory -- npx -y @modelcontextprotocol/server-memory
"""


async def run_server(
    config_file: Path | None, data_dir: Path | None, host: str, port: int, say: Callable[[str], None]
) -> None:
    reloader = Reloader(config_file)
    on_signal("SIGHUP", reloader.ask)
    config = reloader.load()
    env = Environment(
        data_dir or default_data_dir(), os.environ, launch=launch_command(config_file, data_dir)
    )
    async with serving(config, env, host, port) as served:
        say(f"Toolbooth is serving at {served.url}/mcp")
        if config.public_url:
            say(f"Clients connect to {served.gateway.urls.to('/mcp')}")
        printed: set[str] = set()

        def print_news() -> None:
            for warning in {*warnings_about(served.gateway.current.config)} - printed:
                printed.add(warning)
                logger.warning("%s", warning)
            for line in _redirect_uris(served.gateway):
                if line not in printed:
                    printed.add(line)
                    say(line)

        def reload(changed: Config) -> None:
            served.reload(changed)
            print_news()

        print_news()
        if not config.servers and not served.gateway.stored.rows:
            where = f"to {config_file}" if config_file else "from another terminal in this folder"
            option = f" --config {shlex.quote(str(config_file))}" if config_file else ""
            say(_HOW_TO_ADD.format(where=where, option=option))
        say(f"The console is at {served.gateway.urls.to('/')}. To connect a client: toolbooth setup")
        try:
            await reloader.follow(reload)
        finally:
            logger.info("Stopping once the calls in flight have finished. A second signal stops them too.")


def _redirect_uris(gateway: Gateway) -> Iterator[str]:
    """Yield a line for each redirect URI that an admin has to register at a provider."""
    auth, urls = gateway.current.config.auth, gateway.urls
    for provider in ("oidc", "github"):
        if auth.enabled and getattr(auth, provider):
            yield f"The redirect URI to register for auth.{provider} is {urls.to(f'{CALLBACK}/{provider}')}"
    for server, requirements in gateway.registry.requirements.items():
        oauth = None if requirements.is_machine_grant else requirements.oauth
        if oauth and oauth.issuer:
            yield f"The redirect URI to register for {server} is {callback_url(urls, oauth.issuer)}"
        elif oauth and oauth.client_id:
            yield f"The redirect URI to register for {server} is shown at {gateway.broker.page(server)}"
