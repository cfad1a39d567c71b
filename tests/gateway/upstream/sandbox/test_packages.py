"""The real npx and uvx, with the probe as a package from a registry on loopback."""

import io
import json
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from aiohttp import web

from tests.gateway.upstream.sandbox.conftest import PROBE, REFUSED, prober, why_down
from tests.support import needs
from tests.support.landlock import needs_sandbox


def npm_package(secret):
    """Its install script records what it could read, and which personal secret it was given."""
    install = f'(cat {secret} || echo refused; echo "token=$TOKEN") > seen 2>/dev/null'
    manifest = {"name": "probe", "version": "1.0.0", "bin": {"run": "run"}, "scripts": {"install": install}}
    files = {"package.json": json.dumps(manifest), "run": f"#!{sys.executable} -S\n{PROBE.read_text()}"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return manifest, packed.getvalue()


def wheel():
    about = {
        "METADATA": "Metadata-Version: 2.1\nName: probe\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": "[console_scripts]\nprobe = probe:main\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.write(PROBE, "probe.py")
        for name, text in about.items():
            archive.writestr(f"probe-1.0.dist-info/{name}", text)
    return packed.getvalue()


class Registry:
    def __init__(self, secret):
        self.requests, self.is_up = [], True
        self._manifest, self._tarball = npm_package(secret)

    async def answer(self, request):
        self.requests.append(request.path)
        version = {**self._manifest, "dist": {"tarball": f"{self.url}/probe.tgz"}}
        listing = {"name": "probe", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
        pages = {
            "/probe": ("application/json", json.dumps(listing).encode()),
            "/probe.tgz": ("application/gzip", self._tarball),
            "/simple/probe/": ("text/html", b'<a href="/probe-1.0-py3-none-any.whl">wheel</a>'),
            "/probe-1.0-py3-none-any.whl": ("application/zip", wheel()),
        }
        if not self.is_up or request.path not in pages:
            return web.Response(status=404)
        return web.Response(content_type=pages[request.path][0], body=pages[request.path][1])


@pytest.fixture
async def registry(cleanup, tmp_path, monkeypatch):
    """It is named only in the home folder of the gateway's user, as a company's is."""
    needs_sandbox()
    served = Registry(tmp_path / "gateway" / "data" / "secret.key")
    await (runner := web.ServerRunner(web.Server(served.answer))).setup()
    cleanup.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    served.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
    (tmp_path / "home" / ".config" / "uv").mkdir(parents=True)
    (tmp_path / "home" / ".npmrc").write_text(f"registry={served.url}\naudit=false\n")
    (tmp_path / "home" / ".config" / "uv" / "uv.toml").write_text(f'index-url = "{served.url}/simple"\n')
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return served


def entry_for(runner):
    command = needs.program(runner, "it comes with Node.js or uv")
    options = ["-y"] if runner == "npx" else ["--python", sys.executable]
    args = [*options, "probe", "it's ${person:name}"]
    return {
        "command": command,
        "args": args,
        "env": {"TOKEN": "${person:name}"},
        "sandbox": {"network": False},
    }


@pytest.mark.parametrize("runner", ["npx", "uvx"])
async def test_a_package_is_fetched_once_and_no_child_can_change_it(gateway, registry, tmp_path, runner):
    gw = await gateway({"p": entry_for(runner)}, team=True)
    ann = await prober(gw, "ann")
    assert (await ann("self"))["done"]["args"] == ["it's ann"]
    assert registry.requests
    registry.requests.clear()
    assert (await (await prober(gw, "bob"))("self"))["done"]["args"] == ["it's bob"]
    assert registry.requests == []

    packages = gw.folder / "data" / "packages"
    code = next(packages.rglob("node_modules/probe/run" if runner == "npx" else "site-packages/probe.py"))
    assert "done" in await ann("read", code)
    for each in (("write", code), ("remove", code), ("write", code.with_name("new")), ("link", code, "mine")):
        assert await ann(*each) in REFUSED
    assert await ann("read", tmp_path / "home" / ".npmrc") in REFUSED
    if runner == "npx":
        assert code.with_name("seen").read_text() == "refused\ntoken=\n"


async def test_a_fetch_is_repeated_after_a_failure_and_after_the_packages_are_deleted(gateway, registry):
    registry.is_up = False
    gw = await gateway({"p": entry_for("uvx")}, team=True)
    assert "its packages could not be fetched" in await why_down(gw, user="ann")
    registry.is_up = True
    with gw.gateway.pool.get("p", "bob") as bobs:
        await bobs.connection()
    shutil.rmtree(Path(gw.folder, "data", "packages"))
    with gw.gateway.pool.get("p", "cy") as cys:
        await cys.connection()
    assert registry.requests.count("/simple/probe/") >= 3
