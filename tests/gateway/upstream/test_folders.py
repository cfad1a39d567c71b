"""`${person:name}` and `${person:dir}`."""

import json
import os
from pathlib import Path

import pytest

from gateway.upstream.folders import PrivateFolders
from tests.support.upstreams import child

OWN = {"env": {"WHO": "${person:name}", "DIR": "${person:dir}"}, "cwd": "${person:dir}/work"}


async def test_each_person_has_a_lasting_private_folder_for_each_server(gateway):
    gw = await gateway({"a": child(**OWN), "b": child(**OWN)}, team=True)
    folders = {}
    for person, server in (("ann", "a"), ("Ann", "a"), ("ann", "b")):
        process = await (await gw.client(user=person)).value(f"{server}__process")
        folder = folders[person, server] = Path(process["env"]["DIR"])
        assert (process["env"]["WHO"], process["cwd"]) == (person, str(folder.resolve() / "work"))
        assert folder.parent.parent == gw.folder / "data" / "people"
        assert os.name != "posix" or folder.stat().st_mode & 0o077 == 0
    assert len({str(folder).lower() for folder in folders.values()}) == 3

    (folders["ann", "a"] / "work" / "kept").touch()
    gw.reload({"a": child(cwd=OWN["cwd"])})
    assert Path((await (await gw.client(user="ann")).value("a__process"))["cwd"], "kept").exists()


async def test_a_remote_server_gets_the_name_in_a_header(gateway, upstream):
    server = await upstream()
    gw = await gateway({"s": server.entry(headers={"X-User": "${person:name}"})}, team=True)
    await (await gw.client(user="ann@example.com")).value("s__echo")
    assert {request.headers["X-User"] for request in server.requests} == {"(gateway)", "ann@example.com"}


async def test_without_sign_in_the_server_gets_a_folder_in_args_and_no_roots(gateway, tmp_path):
    folder = PrivateFolders(tmp_path / "gateway" / "data", "s").of("(local)")
    folder.mkdir(parents=True)
    (folder / "script.json").write_text(json.dumps({}))
    entry = child()
    entry["args"][-1] = "${person:dir}/script.json"
    client = await (await gateway({"s": entry})).client()
    [handshake] = await client.value("s__seen", method="initialize")
    assert "roots" not in handshake["params"]["capabilities"]


async def test_check_creates_the_folder_or_says_why_it_cannot(process):
    process.write({"s": child(**OWN)})
    assert (await process.command("check", "--config", process.file))[0] == 0
    (process.folder / "data" / "people").rename(process.folder / "moved")
    (process.folder / "data" / "people").touch()
    status, out, _ = await process.command("check", "--config", process.file)
    assert status == 1
    assert "people cannot be created" in out


@pytest.mark.parametrize("name", ["..", "../../x", "a/b", "C:\\x", "CON", "-rf", "\u5c71\u7530", "x" * 500])
def test_any_name_gives_one_short_folder(tmp_path, name):
    person, server = PrivateFolders(tmp_path, name).of(name).relative_to(tmp_path / "people").parts
    assert person == server
    assert person.replace("-", "").isalnum()
    assert 15 <= len(person) < 32


def test_the_names_do_not_change(tmp_path):
    assert (
        PrivateFolders(tmp_path, "notes").of("ann")
        == tmp_path / "people/ann-49915e0d7d4b402/notes-ab5aa97074c454a"
    )
