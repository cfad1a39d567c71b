"""Runs the pinned AI clients with an empty environment and a scratch home."""

import asyncio
import json
import os
import pty
import re
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from tests.interop.ai_clients.scripted_model import Turn

PACKAGES = Path(__file__).with_name("node_modules")
_SIGN_IN_LINK = re.compile(r"http://[\w.:]+/oauth/authorize\?[!-~]+(?=[\s\a\x1b])")


class Client:
    """A subclass says how one client is started, and how it is pointed at the scripted model.

    No person is there to approve a call, so a client that would ask refuses instead, and says `asking`.
    """

    def __init__(self, folder, model):
        self.model, self.home = model, folder / "home"
        (programs := self.home / "bin").mkdir(parents=True)
        # The native program itself, since the packages' install scripts are not run.
        (programs / self.command).symlink_to(min(PACKAGES.glob(self.program)))
        self.environment = {"HOME": str(self.home), "PATH": f"{programs}:/usr/bin:/bin", **self.variables()}

    async def set_up(self, gw):
        """Do what `toolbooth setup` prints, and nothing else."""
        status, printed, _ = await gw.command(
            "setup", self.id, "--json", "--url", gw.url, "--config", gw.file
        )
        assert status == 0
        self.setup = json.loads(printed)
        for step in self.setup["steps"]:
            if step["language"] == "sh":
                await self.run("sh", "-c", step["snippet"])
            else:
                file = self.home / step["file"].removeprefix("~/")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(step["snippet"])

    async def sign_in(self, browse):
        """Run the command that `setup` names. `browse(url)` is the person, who signs in on that page."""
        words = re.search(r"run: (.*)\.$", self.setup["then"])[1].split()
        ours, terminal = pty.openpty()  # Claude Code signs in only at a terminal
        async with self._started(*words, stdin=terminal) as process:
            printed = ""
            while not (link := _SIGN_IN_LINK.search(printed)):
                more = await process.stdout.read(4096)
                assert more, printed
                printed += more.decode(errors="replace")
            await browse(link[0])
            printed += (await process.stdout.read()).decode(errors="replace")
            assert await process.wait() == 0, printed
        for end in (ours, terminal):
            os.close(end)

    async def converse(self, script, *, allow_writes=False):
        """Run one turn, in which the model follows `script`."""
        self.model.turn = turn = Turn(script, self.prefix)
        turn.printed = await self.run(
            self.command, *self.one_turn(), *(self.allowing_writes if allow_writes else ())
        )
        if turn.failure:
            raise turn.failure
        return turn

    async def run(self, *words):
        async with self._started(*words, stdin=subprocess.DEVNULL) as process:
            printed = (await process.communicate())[0].decode()
        assert process.returncode == 0, printed
        return printed

    @asynccontextmanager
    async def _started(self, *words, stdin):
        process = await asyncio.create_subprocess_exec(
            *words,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self.environment,
            cwd=self.home,
        )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()


class ClaudeCode(Client):
    id, command, program = "claude-code", "claude", "@anthropic-ai/claude-code-linux-*/claude"
    prefix = "mcp__toolbooth__"
    asking = "requested permissions to use mcp__toolbooth__"
    allowing_writes = ("--allowedTools", "mcp__toolbooth__call_tool")

    def variables(self):
        return {
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "true",  # its default, except behind another base URL
            "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "60000",  # it gives a server 2 s, too few on a busy machine
        }

    def one_turn(self):
        return "-p", "go"


class Codex(Client):
    id, command, program = "codex", "codex", "@openai/codex-linux-*/vendor/*/bin/codex"
    prefix = "mcp__toolbooth__"
    asking = "interactive approval is unavailable"
    allowing_writes = ("-c", 'mcp_servers.toolbooth.tools.call_tool.approval_mode="approve"')

    def variables(self):
        return {"MODEL_KEY": "dummy"}

    def one_turn(self):
        provider = (
            f'{{name="scripted", base_url="{self.model.url}/v1", env_key="MODEL_KEY", wire_api="responses"}}'
        )
        model = "-c", "model_provider=scripted", "-c", f"model_providers.scripted={provider}"
        wait = "-c", "mcp_optional_startup_grace_ms=0"  # it gives a server 1 s, too few on a busy machine
        return "exec", "--skip-git-repo-check", *model, *wait, "go"


class Opencode(Client):
    id, command, program = "opencode", "opencode", "opencode-linux-*/bin/opencode"
    prefix = "toolbooth_"
    asking = "permission requested: toolbooth_"
    allowing_writes = ("--auto",)

    def variables(self):
        provider = {"anthropic": {"options": {"baseURL": f"{self.model.url}/v1"}}}
        return {
            "ANTHROPIC_API_KEY": "dummy",
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_CONFIG_CONTENT": json.dumps({"provider": provider}),
        }

    def one_turn(self):
        return "run", "--model", "anthropic/claude-sonnet-4-5", "go"


CLIENTS = {kind.id: kind for kind in (ClaudeCode, Codex, Opencode)}
