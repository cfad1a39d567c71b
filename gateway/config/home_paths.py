"""Paths in `args` and `env` that begin with a shell's word for the home folder. No shell expands them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath

_HOME = r"(?:~|\$HOME|%(?i:USERPROFILE)%)(?=[/\\]|$)"
_IN_A_VALUE = re.compile(rf"^([\w.-]+=)?{_HOME}")
_IN_A_PATH_LIST = re.compile(rf"(^|[:;]){_HOME}")
# These expand it themselves, or mean the home folder of another system.
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "fish", "cmd", "powershell", "pwsh"})
_ELSEWHERE = frozenset({"ssh", "wsl", "kubectl"})
_CONTAINERS = frozenset({"docker", "podman"})
_HOST_PATH_FLAGS = frozenset({"-v", "--volume", "--env-file"})
_VARIABLE = r"\1${userHome}"


def args_with_home(command: str, args: Sequence[str]) -> list[str]:
    """The arguments, with `${userHome}` wherever they mean this machine's home folder."""
    program, rewritten = PureWindowsPath(command).stem.lower(), []
    is_ours = program not in _ELSEWHERE
    for before, arg in zip(["", *args], args, strict=False):
        if program in _SHELLS and re.fullmatch(r"(?i)[-/](?:[a-z]*c|command)", before):
            is_ours = False
        elif program in _CONTAINERS:
            is_ours = before in _HOST_PATH_FLAGS or arg.partition("=")[0] in _HOST_PATH_FLAGS
        rewritten.append(_IN_A_VALUE.sub(_VARIABLE, arg) if is_ours else arg)
    return rewritten


def env_with_home(env: Mapping[str, str]) -> dict[str, str]:
    return {
        name: (_IN_A_PATH_LIST if name.upper().endswith("PATH") else _IN_A_VALUE).sub(_VARIABLE, value)
        for name, value in env.items()
    }
