"""Limits reports to the part of the audit trail that one person may see."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from gateway.access.identity import User
from gateway.catalog.user_catalog import UserCatalog
from gateway.config.keys import did_you_mean, nearest
from gateway.console.reports.report import ReportError
from gateway.store import Store
from gateway.store.rollup_sql import BY_TOOL, DAY
from gateway.store.rollups import RollupFilter, Rollups
from gateway.upstream.names import SEPARATOR

UNKNOWN, OTHER = "(unknown)", "(other)"
GATEWAY_ITSELF = "(gateway)"
"""The server label for the gateway's own tools, and for calls to unknown names."""

_NOBODY = "Nobody has that name: there is no such person."


@dataclass(frozen=True)
class AuditVisibility:
    """One person's view of the audit trail. To a member, refused calls must look like misspelled names."""

    user: User
    visible: UserCatalog
    own_server: str | None
    """The dashboard server's name, if it runs. Calls to it are left out of the figures."""

    def whose(self, person: str | None) -> str | None:
        """Return whose calls to show when `person` is asked for. None means the team."""
        if self.user.admin:
            # The names of the team's rollups begin with a star, and PostgreSQL cannot filter by a NUL.
            if person and (person.startswith("*") or "\0" in person):
                raise ReportError(_NOBODY)
            return person
        if person not in (None, self.user.id):
            raise ReportError("Only an admin sees other people's calls. Leave out `person`.")
        return self.user.id

    def names(self, server: str, tool: str) -> tuple[str, str]:
        """Return the server and tool names, with "" for each that is absent or hidden from this person."""
        if self.user.admin or not server:
            return server, tool
        if (upstream := self.visible.servers.get(server)) is None:
            return "", ""
        return server, tool if tool in upstream.tools or tool in upstream.prompt_names else ""

    def confined(self, rollups: Rollups, wanted: RollupFilter) -> RollupFilter:
        """Keep a user with a tool set to the calls of its tools. Blocks on the database.

        The rollups do not say which key made a call. So searches, scripts and calls to unknown names are
        left out too, since even their number would tell of what the person does outside the set.
        """
        if not self.user.tool_sets:
            return wanted
        called = [(server, tool) for server, tool, *_ in rollups.counts(wanted, ("server", "tool"))]
        return replace(wanted, tools=[pair for pair in called if self._has_tool(*pair)])

    def _has_tool(self, server: str, tool: str) -> bool:
        return server in self.visible.servers and tool in self.visible.servers[server].tools

    def check_names(
        self, store: Store, configured: Collection[str], server: str | None, person: str | None
    ) -> None:
        """Refuse a misspelt name, which would seem to have no calls. Blocks on the database.

        To an admin, a server or a person that has been removed exists for as long as it has figures.
        """
        person, is_admin = self.whose(person), self.user.admin
        if server and not self.visible.find_server(server):
            if not is_admin:
                hint = did_you_mean(nearest(server, self.visible.servers))
                raise ReportError(f"You have no such server.{hint}")
            figures = RollupFilter(DAY, BY_TOOL, 0, self.narrowed_to(server))
            if server not in configured and not store.rollups.has_counted(figures):
                raise ReportError(f"There is no such server.{did_you_mean(nearest(server, configured))}")
        if not person or person == self.user.id or store.users.find(person):
            return
        if not store.rollups.has_counted(RollupFilter(DAY, person, 0)):
            names = [account.name for account in store.users.all()]
            raise ReportError(_NOBODY + did_you_mean(nearest(person, names)))

    def narrowed_to(self, server: str | None, tool: str | None = None) -> dict[str, str]:
        """Return the column filters for a server and tool, which this person must be able to see."""
        if server is None:
            if tool is not None:
                raise ReportError("Give `server` together with `tool`.")
            return {}
        upstream = self.visible.find_server(server)
        server = upstream.server if upstream else server
        if self.names(server, tool or "") != (server, tool or "") or "\0" in f"{server}{tool}":
            raise ReportError("You have no server or tool of that name. `catalog` lists yours.")
        return {"server": server} if tool is None else {"server": server, "tool": tool}


def tool_label(server: str, tool: str) -> str:
    if not server:
        return tool or UNKNOWN
    return f"{server}{SEPARATOR}{tool}" if tool else f"{server} {OTHER}"
