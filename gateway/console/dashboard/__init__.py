"""The built-in MCP server, which shows the reports in the chat.

`server` declares the tools. `texts` writes each report as Markdown, with the helpers in `markdown`, which
neutralize untrusted text. `datasets` checks the rows that `visualize` is given, `columns` tells what they
hold, and `text_charts` draws them for hosts without Apps. The MCP App is written in `app/` and built into
`page/`; only the built page ships.
"""

from gateway.console.dashboard.server import dashboard_server

__all__ = ["dashboard_server"]
