"""The pages for people who are signed in, and the small JSON interface that the command line uses.

The `Site` puts sign-in, the form token and a rate limit in front of every page, and the `Layout` puts the
navigation around it. To add a page, define a `Page` in a module of its own and list it in `routes`.
"""
