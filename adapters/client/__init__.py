"""An MCP client for one server, over any transport and in either protocol era."""
