"""The package works away from the checkout. These download packages, npm servers and the model."""

import json
import os
import re
import subprocess
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import needs
from tests.test_docs import blocks, commands

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

ROOT = Path(__file__).parent.parent


def wheel(folder):
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder, ROOT], check=True)
    return next(folder.glob("toolbooth-*.whl"))


def git_url(folder):
    needs.program("git", "an install from a git URL needs it")
    return f"git+{ROOT.as_uri()}"


def installed(source, tmp_path):
    needs.program("npx", "the public servers need Node.js")
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env" / "bin"
    pins = ROOT / "requirements" / "runtime.txt"
    subprocess.run(
        [programs / "pip", "install", "-q", "-c", pins, source(tmp_path)], check=True, cwd=tmp_path
    )
    return programs / "toolbooth"


def wheels_for(platform, python):
    """The pins of an install that compiles nothing, as uv resolves it for another machine."""
    uv = [Path(sys.executable).with_name("uv"), "pip", "compile", "--quiet", "--no-header", "--no-annotate"]
    target = ["--python-platform", platform, "--python-version", python, "--only-binary", ":all:"]
    if "musl" in platform:
        target += ["--excludes", ROOT / "requirements" / "not-on-musl.txt"]
    environ = {**os.environ, "MACOSX_DEPLOYMENT_TARGET": "13.0"}
    return subprocess.check_output([*uv, *target, ROOT / "pyproject.toml"], env=environ, text=True)


def test_it_installs_from_wheels_on_other_systems_with_onnxruntime_if_there_is_one():
    expected = {
        ("x86_64-manylinux_2_28", "3.14"): True,
        ("aarch64-manylinux_2_28", "3.11"): True,
        ("x86_64-manylinux_2_28", "3.15"): False,
        ("x86_64-unknown-linux-musl", "3.12"): False,
        ("aarch64-apple-darwin", "3.13"): True,
        ("aarch64-apple-darwin", "3.15"): False,
        ("x86_64-apple-darwin", "3.13"): True,
        ("x86_64-apple-darwin", "3.14"): False,
        ("x86_64-pc-windows-msvc", "3.14"): True,
    }

    with ThreadPoolExecutor(len(expected)) as threads:
        pins = {system: threads.submit(wheels_for, *system) for system in expected}

    assert {system: "onnxruntime==" in each.result() for system, each in pins.items()} == expected


def test_the_pins_name_every_dependency():
    def names(requirements):
        return {canonicalize_name(Requirement(each).name) for each in requirements}

    needed = names(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    for pins in ("runtime.txt", "dev.txt", "sentence-transformers.txt"):
        assert needed - names((ROOT / "requirements" / pins).read_text().splitlines()) == set(), pins


def test_a_new_user_follows_the_quick_start(tmp_path):
    toolbooth = installed(wheel, tmp_path)
    before, after = map(commands, blocks(ROOT / "README.md", "sh")[:2])
    files = {"command": "npx -y @modelcontextprotocol/server-filesystem ."}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"files": files}}))
    homes = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path / "home"))
    there = {"cwd": tmp_path, "text": True, "env": {**os.environ, **homes}}

    checked = [subprocess.check_output([toolbooth, *words], **there) for words in before[:-1]][-1]
    with subprocess.Popen([toolbooth, *before[-1], "--port", "0"], stdout=subprocess.PIPE, **there) as serve:
        try:
            url = serve.stdout.readline().split()[-1]
            found, graph, setup = (
                subprocess.check_output([toolbooth, *w, "--url", url], **there) for w in after
            )
        finally:
            serve.terminate()

    assert sorted(re.findall(r"^(\w+) +ok", checked, re.MULTILINE)) == ["files", "memory"]
    assert found.splitlines()[1].startswith("memory__read_graph")
    assert "entities" in graph
    assert url in setup


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_package_runs_the_demo(source, tmp_path):
    output = subprocess.check_output([installed(source, tmp_path), "demo", "--once"], cwd=tmp_path, text=True)

    assert "Left out" not in output
    assert "Keyword search only" not in output
    counts = dict(re.findall(r"^ +(\w+) +(\d+) +[\d,]+ +[\d,]+", output, re.MULTILINE))
    assert counts == {
        "filesystem": "14",
        "github": "26",
        "memory": "9",
        "playwright": "25",
        "tasks": "3",
        "Total": "77",
    }
    assert re.search(r"^  filesystem__read_text_file ", output, re.MULTILINE)
    assert "Hello from a file" in output
