"""The reports behind the dashboard server, its App and the console's pages. Nothing here renders.

`Reports` makes each `Report` for one person, and `AuditVisibility` keeps a member to their own calls and
servers. Figures come from the store's rollups. `Servers` and `History` read this process's memory.
"""

from gateway.console.reports.changes import History
from gateway.console.reports.health import Servers
from gateway.console.reports.probing import Prober
from gateway.console.reports.report import Report, ReportError
from gateway.console.reports.reports import Reports
from gateway.console.reports.usage import UsageQuery

__all__ = ["History", "Prober", "Report", "ReportError", "Reports", "Servers", "UsageQuery"]
