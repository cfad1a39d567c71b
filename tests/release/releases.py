"""The folders of the pinned releases, each named after its commit."""

import subprocess
from pathlib import Path

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/facts.json"))


def folder_for_head():
    """Return the folder to pin the checked-out commit in. The product must be as that commit has it."""

    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=HERE.parent.parent, text=True).strip()

    assert not git("status", "--porcelain", "--", ".", ":!tests", ":!docs")
    (folder := HERE / git("rev-parse", "--short=7", "HEAD")).mkdir(exist_ok=True)
    return folder
