"""The compose file, as Compose itself reads it. `config` needs no engine."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from gateway.config import load_config
from gateway.infra.web.urls import client_address
from tests.deploy.files import DEPLOY, Image, output_of, seconds_to_stop
from tests.support import needs

FOLDER = DEPLOY / "compose"
SECRETS = {"POSTGRES_PASSWORD": "the-password", "TOOLBOOTH_SECRET_KEY": "the-key"}


@pytest.fixture(scope="module")
def config_command(tmp_path_factory):
    program = needs.program("docker-compose", "conda-forge has it under that name")
    (empty := tmp_path_factory.mktemp("compose") / "env").touch()  # in place of a developer's own .env
    file = FOLDER / "compose.yaml"
    return [program, "--file", file, "--env-file", empty, "--profile=admin", "config", "--format=json"]


@pytest.fixture(scope="module")
def services(config_command):
    return json.loads(output_of(*config_command, env=SECRETS))["services"]


@pytest.fixture
def gateways(services):
    return [services["gateway-1"], services["gateway-2"]]


def address(service):
    return service["networks"]["front"]["ipv4_address"]


def mounts(service):
    return {volume["target"]: volume["source"] for volume in service["volumes"]}


@pytest.mark.parametrize("name", SECRETS)
def test_it_has_no_secret_of_its_own(config_command, name):
    others = {key: value for key, value in SECRETS.items() if key != name}
    done = subprocess.run(config_command, env=others, capture_output=True, text=True)
    assert (done.returncode != 0, name in done.stderr, "openssl rand" in done.stderr) == (True, True, True)


def test_gateways_and_commands_share_the_database_and_the_key(services, gateways):
    database = services["database"]["environment"]
    url = "postgresql://{POSTGRES_USER}:{POSTGRES_PASSWORD}@database/{POSTGRES_USER}".format(**database)
    for service in (*gateways, services["admin"]):
        assert service["environment"]["TOOLBOOTH_DATABASE_URL"] == url
        assert service["environment"]["TOOLBOOTH_SECRET_KEY"] == SECRETS["TOOLBOOTH_SECRET_KEY"]
        assert service["networks"].keys() & services["database"]["networks"].keys()


def test_only_the_proxy_is_published_and_it_knows_the_gateways(services, gateways):
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    replicas = Path(mounts(services["proxy"])["/etc/nginx/toolbooth"], "replicas.conf").read_text()
    listed = re.findall(r"^server (\S+)", replicas, re.MULTILINE)
    assert listed == [f"{address(gateway)}:{Image().port}" for gateway in gateways]


def test_a_gateway_fits_the_image_and_its_configuration(services, gateways):
    image = Image()
    for gateway in gateways:
        file = Path(mounts(gateway)[str(image.config_file.parent)], image.config_file.name)
        trusted = load_config(file).auth.trusted_proxies
        assert client_address(address(services["proxy"]), "192.0.2.7", trusted) == "192.0.2.7"
        assert int(gateway["stop_grace_period"].removesuffix("s")) >= seconds_to_stop(file)
    assert len({mounts(gateway)[image.home] for gateway in gateways}) == len(gateways)
