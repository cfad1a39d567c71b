"""`toolbooth demo`, which runs a few public servers and a small one of our own, `tasks.py`."""
