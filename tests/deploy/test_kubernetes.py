"""The manifests, as kustomize builds them. Nothing here contacts a cluster."""

from urllib.parse import urlsplit

import pytest
import yaml

from gateway.config import load_config
from tests.deploy.files import DEPLOY, Image, output_of, seconds_to_stop
from tests.support import needs

CONFIG_FILE = DEPLOY / "kubernetes" / "toolbooth.json"


@pytest.fixture(scope="module")
def built():
    kubectl = needs.program("kubectl", "conda-forge has it as kubernetes-client")
    return output_of(kubectl, "kustomize", DEPLOY / "kubernetes")


@pytest.fixture
def of_kind(built):
    return lambda kind: [each for each in yaml.safe_load_all(built) if each["kind"] == kind]


@pytest.fixture
def template(of_kind):
    return of_kind("Deployment")[0]["spec"]["template"]


@pytest.fixture
def container(template):
    return template["spec"]["containers"][0]


def test_they_fit_the_schemas_of_kubernetes(built, tmp_path):
    validate = needs.program("kubernetes-validate", "PyPI has it under that name")
    add_ons = ("HTTPRoute", "BackendTrafficPolicy")  # whose schemas this tool lacks
    built_in = [each for each in yaml.safe_load_all(built) if each["kind"] not in add_ons]
    (file := tmp_path / "all.yaml").write_text(yaml.safe_dump_all(built_in))
    said = output_of(validate, "--strict", file)
    assert said.count("passed for resource") == len(built_in), said


def test_a_pod_has_time_to_leave_the_balancer_and_to_drain(template, container):
    program, pause = container["lifecycle"]["preStop"]["exec"]["command"]
    assert program == "sleep"
    assert template["spec"]["terminationGracePeriodSeconds"] >= int(pause) + seconds_to_stop(CONFIG_FILE)


async def test_the_probes_are_answered_under_the_address_of_a_pod(container, gateway):
    gw = await gateway({}, team=True, publicUrl=load_config(CONFIG_FILE).public_url)
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    for kind in ("startup", "readiness", "liveness"):
        probe = container[f"{kind}Probe"]["httpGet"]
        assert ports[probe["port"]] == Image().port
        assert (await gw.http.get(gw.url + probe["path"], headers={"host": "10.1.2.3:8765"})).status == 200


def test_the_pod_is_restricted_but_can_write_where_npx_does(template, container):
    pod, image = template["spec"], Image()
    rights = {**pod["securityContext"], **container["securityContext"]}
    assert (rights["runAsNonRoot"], rights["runAsUser"]) == (True, image.user)
    assert (rights["allowPrivilegeEscalation"], rights["capabilities"]) == (False, {"drop": ["ALL"]})
    assert rights["seccompProfile"] == {"type": "RuntimeDefault"}

    volumes = {volume["name"]: volume for volume in pod["volumes"]}
    mounted = {mount["mountPath"]: volumes[mount["name"]] for mount in container["volumeMounts"]}
    assert {path for path, volume in mounted.items() if "emptyDir" in volume} == {image.home, "/tmp"}


def test_the_configuration_is_where_the_image_looks_and_secrets_are_not_supplied(
    of_kind, template, container
):
    [config_map], file = of_kind("ConfigMap"), Image().config_file
    [mount] = [each["name"] for each in container["volumeMounts"] if each["mountPath"] == str(file.parent)]
    assert {"name": mount, "configMap": {"name": config_map["metadata"]["name"]}} in template["spec"][
        "volumes"
    ]
    assert config_map["data"] == {file.name: CONFIG_FILE.read_text()}

    required = {each["name"] for each in container["env"] if "valueFrom" in each}
    assert (of_kind("Secret"), required) == ([], {"TOOLBOOTH_DATABASE_URL", "TOOLBOOTH_SECRET_KEY"})


def test_the_route_leads_to_the_pods_except_for_metrics(of_kind, template):
    route, [service] = of_kind("HTTPRoute")[0]["spec"], of_kind("Service")
    backend = {"name": service["metadata"]["name"], "port": service["spec"]["ports"][0]["port"]}
    backends = {rule["matches"][0]["path"]["value"]: rule.get("backendRefs") for rule in route["rules"]}
    assert backends == {"/": [backend], "/metrics": None}
    assert service["spec"]["selector"] == template["metadata"]["labels"]
    assert route["hostnames"] == [urlsplit(load_config(CONFIG_FILE).public_url).hostname]


def test_the_route_keeps_a_client_on_one_pod_and_repeats_only_what_was_never_sent(of_kind):
    [route], policy = of_kind("HTTPRoute"), of_kind("BackendTrafficPolicy")[0]["spec"]
    assert [(each["kind"], each["name"]) for each in policy["targetRefs"]] == [
        (route["kind"], route["metadata"]["name"])
    ]
    assert policy["loadBalancer"]["consistentHash"]["headers"] == [{"name": "Authorization"}]
    assert policy["retry"]["retryOn"]["triggers"] == ["connect-failure"]
    limits = load_config(CONFIG_FILE).limits
    each_pod = limits.max_open_streams + limits.max_calls_in_flight
    assert min(policy["circuitBreaker"].values()) >= of_kind("Deployment")[0]["spec"]["replicas"] * each_pod
