"""The nginx example, run by real nginx. Only its addresses and its log's place are changed."""

import asyncio
import json
import shutil
from contextlib import suppress
from types import SimpleNamespace

import pytest
import trustme
from aiohttp import web

from gateway.access.identity.tokens import KEY, mint
from tests.deploy.files import DEPLOY, output_of, replace_once
from tests.interop.nginx import HOST, Site
from tests.support import needs
from tests.support.clients import RawClient, text_of
from tests.support.harness import free_port, until
from tests.support.signin import Browser, OAuthClient, bearer
from tests.support.upstreams import child

_TEMP_PATHS = [f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")]
_MAIN = f"""
daemon off; master_process off; pid nginx.pid; error_log stderr notice;
events {{}}
http {{ access_log off; {" ".join(_TEMP_PATHS)} include site.conf; }}
"""


@pytest.fixture
def site(tmp_path):
    """A folder laid out like /etc/nginx, but for the list of replicas."""
    folder, port, authority = tmp_path / "nginx", free_port(), trustme.CA()
    (own := folder / "toolbooth").mkdir(parents=True)
    certificate = authority.issue_cert(HOST)
    certificate.cert_chain_pems[0].write_to_path(own / "fullchain.pem")
    certificate.private_key_pem.write_to_path(own / "privkey.pem")
    moves = {"listen 443": f"listen 127.0.0.1:{port}", "/var/log/nginx/": ""}
    (folder / "site.conf").write_text(replace_once((DEPLOY / "nginx" / "toolbooth.conf").read_text(), moves))
    (folder / "nginx.conf").write_text(_MAIN)
    return SimpleNamespace(
        command=[needs.program("nginx", "put it on PATH"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"],
        folder=folder,
        url=f"https://{HOST}:{port}",
        replicas=own / "replicas.conf",
        log=folder / "access.log",
        clients=Site(authority),
    )


@pytest.fixture
def balance(site, cleanup):
    """`await balance(one, two)` starts nginx before these two URLs, and gives a client for it."""

    async def start(*urls):
        examples = ("10.0.0.11:8765", "10.0.0.12:8765")
        moves = {old: url.removeprefix("http://") for old, url in zip(examples, urls, strict=True)}
        site.replicas.write_text(replace_once((DEPLOY / "nginx" / "replicas.conf").read_text(), moves))
        process = await asyncio.create_subprocess_exec(*site.command, stderr=asyncio.subprocess.PIPE)

        async def stop():
            with suppress(ProcessLookupError):
                process.terminate()
            await process.communicate()

        cleanup.push_async_callback(stop)
        await process.stderr.readuntil(b"nginx/")  # it names its version once its port is open
        return await cleanup.enter_async_context(site.clients.aiohttp_session())

    return start


@pytest.fixture
def stand_in(cleanup):
    """A replica that notes each request, and hangs up on one for /crash as if it had been killed."""

    async def start(requests):
        async def handle(request):
            requests.append(request)
            await request.read()
            if request.path == "/crash":
                request.transport.close()
            return web.Response()

        runner = web.ServerRunner(web.Server(handle), shutdown_timeout=0.01)
        await runner.setup()
        cleanup.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    return start


@pytest.mark.parametrize("folder", ["nginx", "compose/proxy"])
def test_nginx_accepts_it(site, folder):
    shutil.copy(DEPLOY / folder / "replicas.conf", site.replicas)
    assert output_of(*site.command, "-t", "-q") == ""


def test_nginx_accepts_the_main_file_of_compose(site):
    shutil.copy(DEPLOY / "compose" / "proxy" / "replicas.conf", site.replicas)
    moves = {"user nginx;": "pid nginx.pid;", "/var/log/nginx/": "", "conf.d/*.conf;": "site.conf;"}
    main = replace_once((DEPLOY / "compose" / "nginx.conf").read_text(), moves)
    (site.folder / "nginx.conf").write_text(main.replace("http {", "http { " + " ".join(_TEMP_PATHS)))
    assert output_of(*site.command, "-t", "-q") == ""


@pytest.fixture
def replicas(site, gateway, postgres_url):
    """`await replicas(servers)` starts two gateways on one database."""

    async def start(servers):
        environ = {"TOOLBOOTH_DATABASE_URL": postgres_url, "TOOLBOOTH_SECRET_KEY": "k" * 32}
        settings = {"team": True, "environ": environ, "publicUrl": site.url}
        return [await gateway(servers, folder=name, **settings) for name in ("one", "two")]

    return start


async def test_streams_and_large_calls_flow(site, balance, replicas, upstream):
    one, two = await replicas({"lab": (await upstream()).entry()})
    http = await balance(one.url, two.url)
    client = await RawClient(http, f"{site.url}/mcp", "legacy", {}, bearer(one.key("ann")), "raw").open()

    held = await client.start_call("lab__hold")
    async with asyncio.timeout(10):
        assert (await held.next())["method"] == "notifications/progress"
    await client.call("lab__release")
    assert text_of((await held.rest())[-1]["result"]) == "released"
    assert text_of(await client.call("lab__progress", message="x" * 2_000_000)) == "done"


async def test_a_client_keeps_its_process_through_refreshes_until_its_replica_is_gone(
    site, balance, replicas
):
    one, two = await replicas({"lab": child()})
    http = await balance(one.url, two.url)
    signing_in = OAuthClient(SimpleNamespace(url=site.url, http=http, key=one.key), Browser(http))
    await signing_in.register()
    tokens = await signing_in.sign_in()

    async def process():
        client = await RawClient(http, f"{site.url}/mcp", "modern", {}, bearer(tokens), "raw").open()
        return json.loads(text_of(await client.call("lab__process")))["pid"]

    before = set()
    for _ in range(12):
        before.add(await process())
        tokens = (await signing_in.refresh(tokens)).data
    assert len(before) == 1

    [serving] = [each for each in (one, two) if each.gateway.pool.existing("lab", "ann")]
    await serving.stop()
    after = {await process() for _ in range(4)}
    assert (len(after), after & before) == (1, set())


async def test_clients_spread_over_the_replicas_and_each_stays_on_its_own(site, balance, stand_in):
    first, second = [], []
    http = await balance(await stand_in(first), await stand_in(second))
    keys = [bearer(mint(KEY)) for _ in range(41)]  # an odd number, or round robin would pass too
    for key in keys * 2:
        await http.post(f"{site.url}/mcp", json={}, headers=key)
    here, there = ({request.headers["authorization"] for request in each} for each in (first, second))
    assert (bool(here), bool(there), here & there) == (True, True, set())


@pytest.mark.parametrize("earlier", [0, 2], ids=["new connection", "kept connection"])
async def test_a_post_that_may_have_run_is_not_sent_again(site, balance, stand_in, earlier):
    requests = []
    http = await balance(await stand_in(requests), await stand_in(requests))
    for _ in range(earlier):
        await http.post(f"{site.url}/mcp", json={})
    assert (await http.post(f"{site.url}/crash", json={})).status == 502
    assert len(requests) == earlier + 1


async def test_a_post_that_was_never_sent_goes_to_the_next_replica(site, balance, stand_in):
    requests = []
    http = await balance(f"http://127.0.0.1:{free_port()}", await stand_in(requests))
    assert [(await http.post(f"{site.url}/mcp", json={})).status for _ in range(3)] == [200] * 3
    assert len(requests) == 3


async def test_metrics_a_forged_address_and_codes_go_no_further(site, balance, stand_in):
    requests = []
    http = await balance(await stand_in(requests), await stand_in(requests))
    for path in ("/metrics", "/metrics/", "//metrics"):
        assert (await http.get(site.url + path)).status == 404
    await http.get(f"{site.url}/connect/metrics?code=s3cret", headers={"x-forwarded-for": "192.0.2.7"})

    assert [request.headers["x-forwarded-for"] for request in requests] == ["127.0.0.1"]
    await until(lambda: "/connect/metrics" in site.log.read_text())
    assert "s3cret" not in site.log.read_text()
