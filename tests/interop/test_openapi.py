"""REST APIs with real parts: GitHub's description, and a FastAPI service behind OAuth."""

import asyncio
import json
import socket
from contextlib import nullcontext
from typing import Annotated

import pytest
import uvicorn
from fastapi import Depends, FastAPI, Form, HTTPException, Query, UploadFile
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel

from gateway.catalog.schemas.validation import clients_can_compile
from tests.interop.programs import FOLDER
from tests.interop.sdks import Python, python_client
from tests.support.clients import text_of
from tests.support.guarded import Provider, approve, link_in, visit  # noqa: F401
from tests.support.harness import until
from tests.support.rest import rest  # noqa: F401

GITHUB = FOLDER / "node_modules/@octokit/openapi/generated/api.github.com.json"
IN_PLAIN_WORDS = {
    "create an issue": "issues_create",
    "merge a pull request": "pulls_merge",
    "list the branches of a repository": "repos_list-branches",
    "star a repository": "activity_star-repo-for-authenticated-user",
    "cancel a workflow run": "actions_cancel-workflow-run",
    "get the latest release": "repos_get-latest-release",
    "files changed in a pull request": "pulls_list-files",
    "trigger a workflow": "actions_create-workflow-dispatch",
}


async def test_githubs_description_is_listed_searched_and_called(gateway, rest, typescript):  # noqa: F811
    gw = await gateway({"gh": {"spec": str(GITHUB), "url": rest.url}})
    paths = json.loads(GITHUB.read_bytes())["paths"]
    operations = [each for item in paths.values() for each in item.values() if "operationId" in each]
    served = sum("servers" not in each for each in operations)
    assert len(operations) - 1 == served > 1000  # assets are uploaded to another host

    listed = await (await typescript.connect(f"{gw.url}/mcp/full")).list("tools")
    assert len(listed) == served
    assert [tool["name"] for tool in listed if not clients_can_compile(tool["inputSchema"])] == []
    for era in ("legacy", "modern"):
        async with python_client(f"{gw.url}/mcp/full", era) as client:
            assert len(await Python(client).list("tools")) == served

    client = await gw.client()
    for words, name in IN_PLAIN_WORDS.items():
        assert f"gh__{name}" in [tool["name"] for tool in (await client.search(query=words))["tools"]], words
    arguments = {"owner": "acme", "repo": "app", "body": {"title": "It broke", "milestone": None}}
    await client.value("call_tool", name="gh__issues_create", arguments=arguments)
    [sent] = rest.seen
    assert (sent.method, sent.target, json.loads(sent.body)) == (
        "POST",
        "/repos/acme/app/issues",
        arguments["body"],
    )


class Invoice(BaseModel):
    customer: str
    cents: int
    note: str | None = None
    parts: list["Invoice"] = []


def billing(provider):
    app, invoices = FastAPI(), {}

    def own(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]):
        if (grant := provider.access.get(bearer.credentials)) is None:
            raise HTTPException(401, headers={"www-authenticate": "Bearer"})
        return invoices.setdefault(grant.person, [])

    Own = Annotated[list, Depends(own)]

    @app.post("/invoices", operation_id="create", status_code=201)
    def bill_a_customer(mine: Own, invoice: Invoice) -> Invoice:
        mine.append(invoice)
        return invoice

    @app.get("/invoices", operation_id="list")
    def show_unpaid_invoices(
        mine: Own, customer: Annotated[list[str] | None, Query()] = None
    ) -> list[Invoice]:
        return [each for each in mine if not customer or each.customer in customer]

    @app.post("/receipts", operation_id="attach")
    async def attach_receipts(mine: Own, files: list[UploadFile], year: Annotated[int, Form()]):
        return [year, *[[file.filename, list(await file.read())] for file in files]]

    @app.delete("/invoices/{number}", operation_id="void")
    def void_an_invoice(mine: Own, number: str):
        raise HTTPException(403, f"Only accountants void {number}")

    @app.delete("/invoices/{number}/history", operation_id="purge")
    def purge_an_invoices_history(number: str):
        raise HTTPException(500, "It was purged")

    return app


@pytest.fixture
async def service(cleanup):
    cleanup.push_async_callback((provider := await Provider().start()).stop)
    listener = cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
    web = uvicorn.Server(uvicorn.Config(billing(provider), log_config=None))
    web.capture_signals = nullcontext
    cleanup.push_async_callback(asyncio.wait_for, asyncio.create_task(web.serve([listener])), 10)
    cleanup.callback(setattr, web, "should_exit", True)
    await until(lambda: web.started)
    return provider, f"http://127.0.0.1:{listener.getsockname()[1]}"


async def test_a_fastapi_service_behind_oauth_is_searched_called_and_scripted(gateway, service, visit):  # noqa: F811
    provider, url = service
    entry = {"type": "openapi", "spec": f"{url}/openapi.json", "oauth": provider.own_client()}
    gw = await gateway({"s": entry}, team=True)
    ann, bob = [await gw.client("legacy", user=person) for person in ("ann", "bob")]
    for person, client in (("ann", ann), ("bob", bob)):
        link = link_in(await client.failure("call_tool", name="s__list"))
        await approve(*await visit(gw, person, link=link), person)

    found = (await ann.search(query="which invoices are unpaid"))["tools"][0]
    assert (found["name"], found["callWith"]) == ("s__list", "call_read_tool")
    assert found["returns"].startswith("[{customer:str,cents:int,note:str|null,parts:[")

    invoice = {"customer": "a b", "cents": 2**70, "parts": [{"customer": "c", "cents": 1, "note": None}]}
    assert (await ann.value("call_tool", name="s__create", arguments={"body": invoice}))["cents"] == 2**70
    files = [{"filename": "é.bin", "base64": "AP8="}, "A"]
    attached = await ann.value(
        "call_tool", name="s__attach", arguments={"body": {"year": 2027, "files": files}}
    )
    assert attached == [2027, ["é.bin", [0, 255]], ["files", [65]]]

    provider.access.clear()  # so that each token has to be refreshed
    code = """
await call("s__create", {"body": {"customer": "d", "cents": 5}})
try:
    await call("s__void", {"number": "7"})
except Exception as error:
    print("Only accountants void 7" in str(error))
sum(each["cents"] for each in await call("s__list", {"customer": ["a b", "d"]}))
"""
    assert text_of(await ann.call("run_script", code=code)).split() == ["True", str(2**70 + 5)]
    assert text_of(await bob.call("run_script", code=code)).split() == ["True", "5"]
    assert len(provider.refreshes) == 2


async def test_a_server_that_decodes_paths_and_redirects_cannot_be_led_to_another_route(gateway, service):
    _, url = service
    gw = await gateway({"s": {"spec": f"{url}/openapi.json", "headers": {"Authorization": "Bearer none"}}})
    client = await gw.client()
    assert "another operation" in await client.failure("s__void", number="7/history")
    for number in ("7%2Fhistory/", "7?force=true/"):  # Starlette redirects to these, without the last slash
        assert "not followed" in await client.failure("s__void", number=number)
