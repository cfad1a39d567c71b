"""The inputs from which a list is built."""

from functools import cached_property

from gateway.catalog.lists.deferral import deferred_by_server
from gateway.catalog.lists.routes import WITH_SEARCH, ListVariant
from gateway.catalog.server_catalog import ServerCatalog
from gateway.catalog.tools import Tools
from gateway.catalog.user_catalog import UserCatalog
from gateway.config import Config


class ListContext:
    def __init__(self, visible: UserCatalog, variant: ListVariant, config: Config) -> None:
        self.visible, self.variant, self.config = visible, variant, config
        self.route, self.kind = variant.route, variant.route.served_as(config.tool_search)
        self.upstreams = [each for each in visible.servers.values() if self.route.covers(each.server)]

    @cached_property
    def deferred(self) -> dict[ServerCatalog, Tools]:
        """The tools that this list shows by name only, of each server that has any."""
        if self.kind not in WITH_SEARCH:
            return {}
        return deferred_by_server(self.visible, self.config.tool_search, shows_apps=self.variant.shows_apps)
