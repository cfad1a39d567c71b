"""What each route lists, so that a model finds tools without paying for their definitions up front.

`deferral` decides which tools are listed whole. `directory` writes the names of the others into the
descriptions of the `gateway_tools`. `lists` puts together what each `Route` shows, and `instructions`
what it tells a client that connects.
"""
