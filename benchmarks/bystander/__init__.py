"""Whether one person's or one server's load spoils the gateway for somebody else. Linux only.

A *case* is a function that puts one load on a gateway of its own. Its `Stage` starts that gateway, and keeps
the `caller` at work meanwhile: a bystander who makes small calls to a healthy server. The other modules
hold the cases, and `__main__` lists them.
"""
