"""What people look at: web pages, the dashboard server, their reports, and health probes."""
