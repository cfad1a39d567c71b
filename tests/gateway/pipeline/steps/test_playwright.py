"""What the real server never does in tests/interop/test_playwright.py."""

import json
import sys

import pytest

from gateway.pipeline.steps.playwright import MAX_INLINE_BYTES, _read_unless_replaced
from gateway.upstream.folders import PrivateFolders
from tests.support.clients import text_of
from tests.support.scripted import text, tool
from tests.support.upstreams import child

LINKS = {"own": "own.yml", "outside": "../../../secret.key", "linked": "link.yml", "large": "large.yml"}


async def test_only_a_small_file_of_the_persons_own_is_put_into_a_result(gateway):
    said = {name: f"### Snapshot\n- [Snapshot]({link})" for name, link in LINKS.items()}
    results = {name: json.dumps(text(words)) for name, words in said.items()}
    gw = await gateway({"web": child({"tools": [*map(tool, said)], "results": results}, preset="playwright")})
    folder, client = PrivateFolders(gw.folder / "data", "web").of("(local)"), await gw.client()
    (folder / "own.yml").write_text("- heading")
    (folder / "link.yml").symlink_to(gw.file)
    (folder / "large.yml").write_bytes(b"x" * (MAX_INLINE_BYTES + 1))

    got = {name: text_of(await client.call(f"web__{name}")) for name in said}
    assert got == {**said, "own": "### Snapshot\n```yaml\n- heading\n```"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a sandbox to get out of")
def test_a_file_that_became_a_link_after_its_check_is_not_read(tmp_path):
    (tmp_path / "secret").write_text("canary")
    (tmp_path / "checked").symlink_to("secret")
    assert [_read_unless_replaced(tmp_path / name) for name in ("secret", "checked")] == [b"canary", None]


@pytest.mark.parametrize(("preset", "sent"), [("playwright", "files/a.png"), (None, "a.png")])
async def test_web_addresses_pass_and_other_servers_are_left_alone(gateway, preset, sent):
    client = await (await gateway({"web": child(preset=preset)})).client()
    for url in ("https://example.com/a:b", "localhost:3000", "example.com/?a=b:c", "about:blank"):
        echoed = await client.value("web__echo", url=url, filename="a.png")
        assert echoed["params"]["arguments"] == {"url": url, "filename": sent}
