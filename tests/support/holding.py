"""Fills the gateway with calls that do not end."""

from tests.support.clients import text_of


async def hold(gw, calls, era="modern"):
    """Start a `hold` for each user and server, one by one. Returns the open responses, and the refusals."""
    held, refusals = [], []
    for user, server in calls:
        response = await (await gw.client(era, user=user)).start_call(f"{server}__hold")
        if "result" in (first := await response.next()):
            refusals.append(text_of(first["result"]))
        elif "error" in first:
            refusals.append(f"{response.status} {first['error']['message']}")
        else:
            held.append(response)
    return held, refusals
