"""The one path that every call takes: resolve, authorize, connect, call, record.

A `Request` is what a client asked for, with its era's envelope already taken off. `resolve` turns it
into a `Destination`: one server and the parameters to send there. `authorize` judges that
destination, and what it judged is what `Pipeline` forwards. `results` rewrites the URIs in the
answer, which otherwise stays the bytes that the upstream sent.
"""
