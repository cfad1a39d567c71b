from pathlib import Path

import pytest

from gateway.upstream.sandbox.runners import MARK, fetch_for, installed_by


def fetch_of(line):
    command, *args = line.split()
    return fetch_for(command, args, Path("/home/me"), Path("/shell")), args


@pytest.mark.parametrize(
    ("line", "options", "started"),
    [
        ("uvx time", "--from time", "time"),
        ("uvx -q -p 3.12 time@1.0 --zone UTC", "-q -p 3.12 --from time@1.0", "time --zone UTC"),
        ("uvx --with=x time[all]==1 -p", "--with=x --from time[all]==1", "time -p"),
        ("/bin/uv tool run --from git+file:///a b c", "tool run --from git+file:///a", "b c"),
    ],
)
def test_uvx_is_asked_for_the_environment_of_the_same_package(line, options, started):
    fetch, args = fetch_of(line)
    assert " ".join(fetch.args).startswith(f"{options} python -I -c ")
    installed = installed_by(fetch, f"noise{MARK}/env/bin:/bin\0")
    assert " ".join(installed.command_line(args)) == f"/env/bin/{started}"


@pytest.mark.parametrize(
    ("line", "printed", "started"),
    [
        ("npx -y package", '"server"', ("server",)),
        ("npx -y package $x b", "server '$x' b", ("server", "$x", "b")),
        ("npx package -c file", "server -c file", ("server", "-c", "file")),
        ("npm exec -p package -c a;b", "a;b", ("/bin/sh", "-c", "a;b")),
    ],
)
def test_npx_names_the_command_itself(line, printed, started):
    fetch, args = fetch_of(line)
    assert installed_by(fetch, f"{MARK}/bin\0{printed}").command_line(args) == started


def test_other_commands_and_other_output_are_not_taken_for_a_runners():
    assert [fetch_of(line)[0] for line in ("node x", "uv run x", "npm start", "uvx --help")] == [None] * 4
    assert [installed_by(fetch_of("npx x")[0], out) for out in ("", "a\0b", f"{MARK}/bin\0'")] == [None] * 3
