"""What the gateway is doing: the one read model behind the dashboard server, its App and the console.

`Insights` makes each `Report` for one person, and is where a member is kept to their own calls and
servers; a `Sight` says what of the audit trail is theirs to see. Figures come from the store's running
totals, never from its rows. `Servers` and `History` read this process's memory. Nothing here renders.
"""

from gateway.console.reports.changes import History
from gateway.console.reports.health import Servers
from gateway.console.reports.probing import Prober
from gateway.console.reports.report import Report, Unanswerable
from gateway.console.reports.reports import Insights
from gateway.console.reports.usage import UsageQuery

__all__ = ["History", "Insights", "Prober", "Report", "Servers", "Unanswerable", "UsageQuery"]
