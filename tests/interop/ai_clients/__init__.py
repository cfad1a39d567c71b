"""Claude Code, Codex and opencode, as they are published, against a real gateway and a scripted model.

`test_ai_clients` runs each client's `scenarios` in namespaces of their own, where there is only loopback.
`clients` sets the clients up and starts them, and `scripted_model` stands in for their vendors' APIs.
"""
