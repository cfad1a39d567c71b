"""Servers that bend the protocol, in ways that an official client copes with. Each class is one oddity.

Every server lists the tool `echo`. `clients` names the official clients that can use it.
"""
