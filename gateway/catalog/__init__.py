"""What the upstreams offer, and under which names.

A `Listing` is what one server said it has, repaired but under its own names. The `Refresher` keeps
listings current and cached. An `Offer` is a listing under the gateway's names, and a `View` is the
offers that one user may see. Views never change: the `Catalog` builds new ones and publishes
`CatalogChanged`.
"""
