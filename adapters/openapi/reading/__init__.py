"""Turns the bytes of an OpenAPI document into tools. Only `__main__` does any I/O.

`parsing` gives a `Document`, and `tools` walks its operations. It gets their addresses from `servers`, their
arguments from `inputs` and `schemas`, and an outline of what they return from `responses`.
"""
