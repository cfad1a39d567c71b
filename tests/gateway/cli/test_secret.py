"""`secret rotate`."""

from sqlalchemy import select

from gateway.store.tables import vault
from gateway.store.vault import decrypt

OLD, NEW = "o" * 32, "n" * 32


def opened_by(gw, key):
    with gw.store() as store, store.database.read() as connection:
        return {decrypt([key], row.name, row.sealed) is not None for row in connection.execute(select(vault))}


async def test_the_key_file_is_rotated_under_a_running_gateway(gateway, guarded, connect):
    server = await guarded()
    gw = await gateway({"s": server.entry()})
    await connect(gw)
    file = gw.folder / "data" / "secret.key"
    before = file.read_bytes().strip()
    assert (await gw.command("secret", "rotate"))[0] == 0

    server.provider.access.clear()
    assert await (await gw.client()).value("s__whoami") == "me"
    assert (opened_by(gw, before), opened_by(gw, file.read_bytes().strip())) == ({False}, {True})


async def test_a_key_in_the_environment_is_rotated_with_the_previous_one(
    gateway, guarded, connect, postgres_url
):
    servers = {"s": (await guarded()).entry()}
    database = {"TOOLBOOTH_DATABASE_URL": postgres_url}
    gw = await gateway(servers, environ={**database, "TOOLBOOTH_SECRET_KEY": OLD})
    await connect(gw)
    await gw.stop()

    gw.environ = renewed = {**database, "TOOLBOOTH_SECRET_KEY": NEW}
    for previous, expected in (("", 2), ("wrong", 1), (OLD, 0)):
        gw.environ = {**renewed, "TOOLBOOTH_PREVIOUS_SECRET_KEY": previous}
        assert (await gw.command("secret", "rotate"))[0] == expected
    assert await (await (await gateway(servers, environ=renewed)).client()).value("s__whoami") == "me"
