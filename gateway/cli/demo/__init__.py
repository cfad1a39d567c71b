"""What `toolbooth demo` runs: a few public servers, and `tasks.py`, a small one of our own."""
