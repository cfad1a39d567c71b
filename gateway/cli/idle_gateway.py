"""A gateway for the commands that need its parts, but no port and no running server."""

import os
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from gateway.app import Environment, Gateway, running
from gateway.cli.remote import DEFAULT_URL
from gateway.config import Config
from gateway.infra.web.urls import Urls
from gateway.store import default_data_dir


def idle_gateway(config: Config, data_dir: Path | None) -> AbstractAsyncContextManager[Gateway]:
    env = Environment(data_dir or default_data_dir(), os.environ)
    return running(config, env, Urls(config.public_url or DEFAULT_URL), idle=True)
