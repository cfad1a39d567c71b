"""The wire format and the facts of MCP that both sides of the gateway share. Nothing here does I/O."""
