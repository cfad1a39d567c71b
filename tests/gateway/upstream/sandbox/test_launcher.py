"""What the kernel refuses a sandboxed server. The same server without a sandbox shows that each try works."""

import socket
import tempfile
from pathlib import Path

import pytest

from tests.gateway.upstream.sandbox.conftest import REFUSED, prober
from tests.support.harness import until
from tests.support.landlock import needs_sandbox


async def test_the_gateways_files_and_other_peoples_are_out_of_reach(gateway, probe, tmp_path):
    gw = await gateway({"p": probe(), "q": probe(), "free": probe(sandbox=False)}, team=True, sandbox=True)
    (gw.folder / ".env").write_text("TOKEN=canary")
    ann, free = await prober(gw, "ann"), await prober(gw, "ann", "free")
    files = [gw.file, gw.folder / ".env", gw.folder / "data/secret.key", gw.folder / "data/startup.lock"]
    for other in (await prober(gw, "bob"), await prober(gw, "ann", "q")):
        them = (await other("self"))["done"]
        for folder in (them["cwd"], them["env"]["HOME"], them["env"]["TMPDIR"]):
            files.append(Path(folder, "private"))
            assert "done" in await other("write", files[-1])
        assert await ann("read", f"/proc/{them['pid']}/cwd/private") in REFUSED

    for number, file in enumerate(files):
        assert "done" in await free("read", file)
        assert "done" in await ann("symlink", file, f"link{number}")
        tries = [(what, file) for what in ("read", "write", "truncate", "open_truncating", "remove")]
        for each in (*tries, ("link", file, "mine"), ("read", f"link{number}"), ("list", file.parent)):
            assert await ann(*each) in REFUSED, each
        assert await ann("run", "cat", file) == {"done": ""}
    assert await ann("read", gw.folder / "data/toolbooth.db") in REFUSED
    for file in (tmp_path / "new", tmp_path / "program" / "probe.py"):
        assert await ann("write", file) in REFUSED


async def test_no_other_process_can_be_read_signalled_or_limited(process, probe):
    await process.start({"p": probe(sandbox=True), "free": probe(sandbox=False)}, team=True)
    ann, bob, free = [await prober(process, *who) for who in (["ann"], ["bob"], ["ann", "free"])]
    own, *others = [(await each("self"))["done"]["pid"] for each in (ann, bob, free)]
    assert "HOME=" in (await ann("read", f"/proc/{own}/environ"))["done"]
    assert "CapEff:\t0000000000000000" in (await ann("read", "/proc/self/status"))["done"]
    for pid in (process.process.pid, *others):
        tries = [("read", f"/proc/{pid}/environ"), ("list", f"/proc/{pid}/root"), ("limit", pid)]
        for each in (*tries, *([("signal", pid)] if needs_sandbox() >= 6 else [])):
            assert "done" in await free(*each), each
            assert await ann(*each) in REFUSED, each


@pytest.fixture
def listeners():
    """For each kind of socket, the probe's try at one that this test listens on."""
    with tempfile.TemporaryDirectory() as folder:  # a socket's path must be short
        addresses = {
            "tcp": ("AF_INET", "SOCK_STREAM", ("127.0.0.1", 0)),
            "udp": ("AF_INET", "SOCK_DGRAM", ("127.0.0.1", 0)),
            "file": ("AF_UNIX", "SOCK_STREAM", f"{folder}/stream"),
            "abstract": ("AF_UNIX", "SOCK_STREAM", f"\0{folder}"),
            "pair": ("AF_UNIX", "SOCK_DGRAM", f"{folder}/datagrams"),
        }
        tries, sockets = {}, []
        for name, (family, kind, address) in addresses.items():
            sockets.append(sock := socket.socket(getattr(socket, family), getattr(socket, kind)))
            sock.bind(address)
            if kind == "SOCK_STREAM":
                sock.listen()
            tries[name] = ("send", family, kind, sock.getsockname() if family == "AF_INET" else address)
        yield tries | {"pair": ("send_from_a_pair", addresses["pair"][2])}
        for sock in sockets:
            sock.close()


@pytest.mark.parametrize(
    ("abi", "open_with_network"),
    [
        (2, {"tcp", "udp", "file", "abstract", "pair"}),
        (6, {"tcp", "udp", "file", "pair"}),
        (9, {"tcp", "udp"}),
    ],
)
async def test_without_the_network_no_socket_is_reached(
    gateway, probe, on_kernel, listeners, abi, open_with_network
):
    on_kernel(abi)
    gw = await gateway({"on": probe(sandbox=True), "off": probe(sandbox={"network": False})})
    for server, expected in (("on", open_with_network), ("off", set())):
        attempt = await prober(gw, server=server)
        outcomes = {name: await attempt(*each) for name, each in listeners.items()}
        assert {name for name, outcome in outcomes.items() if outcome not in REFUSED} == expected
        assert all("done" in outcomes[name] for name in expected)


async def test_a_socket_file_in_write_is_reached(gateway, probe, listeners):
    attempt = await prober(await gateway({"p": probe(sandbox={"write": [listeners["file"][3]]})}))
    assert "done" in await attempt(*listeners["file"])


async def test_the_oldest_landlock_protects_files_from_truncation_too(gateway, probe, on_kernel, tmp_path):
    on_kernel(2)
    (readable := tmp_path / "readable").write_text("kept")
    attempt = await prober(await gateway({"p": probe(sandbox={"read": [str(readable)]})}))
    for what in ("truncate", "open_truncating", "write"):
        assert await attempt(what, readable) in REFUSED
    assert await attempt("read", readable) == {"done": "kept"}
    assert "done" in await attempt("write", "own")


async def test_home_and_working_folder_last_and_the_temporary_one_does_not(gateway, probe):
    gw = await gateway({"p": probe(sandbox=True, env={"DIR": "${person:dir}"})})
    attempt = await prober(gw)
    first = (await attempt("self"))["done"]
    home, temporary = Path(first["env"]["HOME"]), Path(first["env"]["TMPDIR"])
    real_temporary = temporary.resolve()
    assert first["cwd"] == first["env"]["DIR"]
    assert "TOOLBOOTH_SANDBOX" not in first["env"]
    for folder in (Path(), home, temporary):
        assert "done" in await attempt("write", folder / "kept")

    gw.reload({"p": probe(sandbox=True)})
    assert [await attempt("read", folder / "kept") for folder in (Path(), home)] == [{"done": "written"}] * 2
    await until(lambda: not temporary.is_symlink() and not real_temporary.exists())


async def test_a_temporary_folder_is_removed_once_its_gateway_was_killed_and_not_before(
    gateway, process, probe
):
    async def temporary_of(gw):
        return Path((await (await prober(gw))("self"))["done"]["env"]["TMPDIR"])

    servers = {"p": probe(sandbox=True)}
    link = await temporary_of(await process.start(servers))
    folder = link.resolve()
    other = await gateway(servers, folder=process.folder.name)
    assert (await temporary_of(other)).resolve().parent == folder.parent
    assert link.is_dir()

    process.process.kill()
    await process.process.wait()
    other.reload({"p": probe(sandbox=True, env={"ANEW": "1"})})
    await temporary_of(other)
    assert (link.is_symlink(), list(folder.parent.glob(f"{folder.name}*"))) == (False, [])


async def test_the_entrys_environment_does_not_reach_the_launcher(gateway, probe, tmp_path):
    env = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "written-by-the-loader")}
    attempt = await prober(await gateway({"p": probe(sandbox=True, env=env)}))
    assert (await attempt("self"))["done"]["env"].items() >= env.items()
    assert not list(tmp_path.glob("written-by-the-loader*"))
