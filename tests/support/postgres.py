"""A throwaway PostgreSQL cluster on loopback, one for each test process that asks for it.

Import the fixtures into a conftest, and use `postgres_url` or `migrated_postgres_url`.
"""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from gateway.store import open_store
from tests.support.harness import free_port


@pytest.fixture(scope="session")
def postgres_cluster():
    """The URL of the cluster, without a database."""
    programs, user = _find_programs(), _unprivileged_user()
    password = secrets.token_hex(12)
    # Not under pytest's own folder, which only the user running the tests may enter.
    with tempfile.TemporaryDirectory(prefix="toolbooth-postgres-") as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        if user:
            for path in (folder, folder / "password"):
                shutil.chown(path, user)

        def run(program, *args, check=True):
            command = [programs / program, "-D", "data", *args]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True, timeout=90)
            assert done.returncode == 0 or not check, done.stdout + done.stderr
            return done.returncode == 0

        run(
            "initdb",
            "-U",
            "tester",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-EUTF8",
            "--no-locale",
            "-N",
        )
        with (folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\nfsync = off\n")
        try:
            # Another test process may take a port between our finding it and PostgreSQL's binding it.
            for _ in range(3):
                port = free_port()
                if run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-p {port}", check=False):
                    break
            else:
                pytest.fail(f"PostgreSQL did not start:\n{(folder / 'log').read_text()}")
            yield f"postgresql://tester:{password}@127.0.0.1:{port}"
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate", check=False)


@pytest.fixture
def postgres_url(postgres_cluster):
    """The URL of a new, empty database."""
    return _create_database(postgres_cluster, "template1")


@pytest.fixture(scope="session")
def postgres_template(postgres_cluster, tmp_path_factory):
    """The name of a migrated database, to be copied."""
    url = _create_database(postgres_cluster, "template1")
    open_store(tmp_path_factory.mktemp("template"), url).close()
    return url.rpartition("/")[2]


@pytest.fixture
def migrated_postgres_url(postgres_cluster, postgres_template):
    """The URL of a new database that has the tables already. Copying is quicker than migrating."""
    return _create_database(postgres_cluster, postgres_template)


def _create_database(cluster, template):
    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(f"{cluster}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{cluster}/{name}"


def _find_programs():
    on_path = shutil.which("initdb")
    initdb = on_path or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if initdb is None:
        pytest.skip("PostgreSQL is not installed: put initdb and pg_ctl on PATH")
    return Path(initdb).resolve().parent


def _unprivileged_user():
    """Whom to run PostgreSQL as, since it refuses root. None means the current user."""
    if os.name != "posix" or os.geteuid() != 0:
        return None
    import pwd

    users = {entry.pw_name for entry in pwd.getpwall()}
    user = next((name for name in ("postgres", "nobody") if name in users), None)
    return user or pytest.skip("PostgreSQL will not run as root, and there is no postgres user")
