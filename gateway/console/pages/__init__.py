"""The pages for people who are signed in, and the small JSON interface that the command line uses.

The `Site` puts sign-in, the form token and a rate limit in front of every page. Each other module adds a
few pages to it, and takes what they show from the read model. The `Layout` is the navigation around them.
"""
