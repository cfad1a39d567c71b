"""Which tools exist, who sees them, and how a model finds them.

An `UpstreamListing` is what one server lists, under its own names; `refresh` keeps it current. A
`ServerCatalog` is a listing under the gateway's names, and a `UserCatalog` is the part of them all that one
user may see. Neither changes: the `Catalog` builds new ones and publishes `CatalogChanged`.
`lists` and `search` show a `UserCatalog` to a client.
"""
