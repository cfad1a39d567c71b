"""Each person's share of the open streams."""

import pytest

from tests.support.clients import ERAS
from tests.support.harness import until


async def listen(gw, user=None, era="modern"):
    return await (await gw.client(era, user=user)).listen()


async def refusal(stream):
    return stream.status, (await stream.next())["error"]["message"]


@pytest.mark.parametrize("era", ERAS)
async def test_whoever_opens_too_many_streams_is_refused_alone(gateway, era):
    gw = await gateway({}, team=True, limits={"maxStreamsPerUser": 2})
    held = [await listen(gw, "ann", each) for each in ERAS]
    status, text = await refusal(await listen(gw, "ann", era))
    assert (status, "limits.maxStreamsPerUser" in text) == (429, True)
    assert (await listen(gw, "bob", era)).status == 200
    held[0].close()

    async def gets_in():
        return (await listen(gw, "ann", era)).status == 200

    await until(gets_in)


async def test_a_low_total_leaves_room_for_others(gateway):
    gw = await gateway({}, team=True, limits={"maxOpenStreams": 4})
    streams = [await listen(gw, user) for user in ("ann", "ann", "ann", "bob", "cy")]
    assert [stream.status for stream in streams] == [200, 200, 429, 200, 200]
    assert "limits.maxOpenStreams" in (await refusal(streams[2]))[1]


@pytest.mark.parametrize(
    ("team", "limits", "admitted"),
    [
        (True, {}, 50),
        (False, {}, 52),
        (False, {"maxOpenStreams": 52}, 52),
        (False, {"maxStreamsPerUser": 3}, 3),
    ],
)
async def test_without_sign_in_a_share_applies_only_if_it_is_set(gateway, team, limits, admitted):
    gw = await gateway({}, team=team, limits=limits)
    streams = [await listen(gw, "ann" if team else None) for _ in range(52)]
    assert [stream.status for stream in streams] == [200] * admitted + [429] * (52 - admitted)
