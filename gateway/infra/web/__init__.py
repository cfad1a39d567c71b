"""Web helpers: rendering pages, reading requests, the gateway's own URLs, and fetching untrusted ones."""
