"""The conformance suite's `auth/*` client scenarios."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.interop import broker_conformance
from tests.interop.programs import node, package
from tests.support import needs

# Optional extensions that the broker does not have. docs/upstream-oauth.md lists them.
EXCEPTIONS = {"dpop", "dpop-nonce", "enterprise-managed-authorization", "wif-jwt-bearer"}


@pytest.mark.timeout(400)  # it runs dozens of scenarios, each with its own processes
def test_every_scenario_passes_but_for_the_listed_extensions(tmp_path):
    isolated = [needs.program("unshare", "it is part of util-linux"), "--map-root-user", "--net"]
    if subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("this user cannot make a network namespace")
    command = [*isolated, sys.executable, "-m", broker_conformance.__name__, node(22), tmp_path]
    printed = subprocess.check_output(
        command, cwd=Path(__file__).parents[2], stderr=subprocess.STDOUT, text=True
    )

    listed = subprocess.check_output(
        [node(22), package("conformance") / "dist" / "index.js", "list"], text=True
    )
    verdicts = {
        re.sub(r"-\d{4}-\d\d-\d\dT.+", "", file.parent.name): {
            c["status"] for c in json.loads(file.read_text())
        }
        for file in tmp_path.glob("auth/*/checks.json")
    }
    assert verdicts.keys() == set(re.findall(r"- auth/(\S+)", listed)), printed
    assert {
        name for name, statuses in verdicts.items() if statuses - {"INFO"} != {"SUCCESS"}
    } == EXCEPTIONS, printed
