"""The steps of a call. Each is `step(call, call_next)`, with its dependencies as leading arguments.

Every step runs for every call, on every route. One that does not apply just returns `call_next(call)`. A step
that awaits nothing else is a plain function, which saves a coroutine for each call.
"""
