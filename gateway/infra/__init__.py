"""General parts that know nothing of MCP: events, web helpers and rate limits."""
