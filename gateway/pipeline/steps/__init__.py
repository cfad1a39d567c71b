"""The steps of a call. Each is `async def step(call, call_next)`, after the parts that it depends on.

Every step runs for every call, on every route. One that does not apply just returns `call_next(call)`.
"""
