"""The built-in entry that makes the dashboard an upstream like any other."""

from gateway.config import Config, ServerConfig
from gateway.config.schema import DASHBOARD

# An entry needs a command or a URL. The registry knows this one by identity, so nothing is launched.
_ENTRY = ServerConfig(
    command="(built in)",
    isolation="shared",
    description="This gateway's health, usage, logs and savings; tables and charts of any rows",
)


def with_dashboard(config: Config) -> Config:
    """Add the dashboard's entry, unless it is disabled or a configured server has its name."""
    if not config.dashboard.enabled or DASHBOARD in config.servers:
        return config
    return config.model_copy(update={"servers": {**config.servers, DASHBOARD: _ENTRY}})


def is_built_in(entry: ServerConfig | None) -> bool:
    return entry is _ENTRY
