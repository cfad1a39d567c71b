"""Limits reports to the part of the audit trail that one person may see."""

from dataclasses import dataclass

from gateway.access.identity import User
from gateway.catalog.user_catalog import UserCatalog
from gateway.console.reports.report import ReportError
from gateway.upstream.names import SEPARATOR

UNKNOWN, OTHER = "(unknown)", "(other)"
GATEWAY_ITSELF = "(gateway)"
"""The server label for searches and for calls to unknown names."""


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
                raise ReportError("Nobody has that name. Leave out `person` to see everybody's calls.")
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
