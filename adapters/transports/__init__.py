"""The ways to reach a server, one file each. All implement `base.Transport`."""
