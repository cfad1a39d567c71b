"""Whole tasks over a simulated team, done by direct calls and by script.

`team` is the data and the servers, `conversation` counts the tokens, and `tasks` has both ways to do each.
"""
