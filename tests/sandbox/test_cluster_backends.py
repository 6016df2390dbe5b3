"""The stand-in behind webhooks and APIServices answers while a pod is ready, and only then."""

import base64
from contextlib import suppress

import pytest

from kubestep_tools.sandbox.cluster.certificates import Authority
from kubestep_tools.sandbox.cluster.kube import KubeError
from kubestep_tools.sandbox.sandbox import Sandbox
from tests.public_files import CORPUS, needs_corpus
from tests.sandbox.cluster_objects import await_status, holds, manifest, service, workload
from tests.sandbox.test_cluster_api import webhook_pod

WEBHOOK = "ValidatingWebhookConfiguration"
ISSUER = """
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: own}
spec: {selfSigned: {}}
"""


@pytest.fixture
def govern(kube, namespace):
    """Puts the namespace's ConfigMaps under a webhook, and gives a probe for its verdict."""

    def verdict():
        path = f"/api/v1/namespaces/{namespace}/configmaps"
        probe = manifest("v1", "ConfigMap", namespace)
        probe["metadata"]["labels"] = {"probe": "yes"}
        try:
            kube.request("POST", path, probe, {"dryRun": "All"})
        except KubeError as error:
            return str(error)
        return "admitted"

    def register(**client):
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
        webhook = {
            "name": "backend.sandbox.example",
            "clientConfig": {"service": {"namespace": namespace, "name": "it"}, **client},
            "rules": [rule | {"operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "objectSelector": {"matchLabels": {"probe": "yes"}},
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        version = "admissionregistration.k8s.io/v1"
        kube.create(manifest(version, WEBHOOK, None, namespace, webhooks=[webhook]))
        kube.wait_for(lambda: verdict() != "admitted")
        return verdict

    yield register
    kube.delete(WEBHOOK, namespace)


def start_pod(kube, namespace):
    kube.create(service(namespace, selector={"app": "it"}))
    await_status(kube, kube.create(workload("Deployment", namespace)), holds("Available"))


def crash_pods(kube, namespace):
    kube.kubectl("set", "image", "pods", "--all", "app=app:crash", "--namespace", namespace)


def store_certificate(kube, namespace, name, pair):
    data = {"cert": pair.certificate.read_bytes(), "key": pair.key.read_bytes()}
    encoded = {key: base64.b64encode(value).decode() for key, value in data.items()}
    kube.create(manifest("v1", "Secret", namespace, name, data=encoded))


def test_a_webhook_with_no_bundle_admits_only_while_a_pod_is_ready(kube, namespace, govern):
    verdict = govern()

    start_pod(kube, namespace)
    kube.wait_for(lambda: verdict() == "admitted")
    assert "caBundle" not in kube.get(WEBHOOK, namespace)["webhooks"][0]["clientConfig"]

    crash_pods(kube, namespace)
    kube.wait_for(lambda: "connection refused" in verdict())


def test_a_bundle_needs_its_own_certificate_in_a_secret(kube, namespace, govern, tmp_path):
    charts, other = Authority(tmp_path / "chart"), Authority(tmp_path / "other")
    store_certificate(kube, namespace, "a-other-issuer", other.for_service("it", namespace))
    store_certificate(kube, namespace, "b-other-name", charts.for_service("else", namespace))
    start_pod(kube, namespace)
    verdict = govern(caBundle=charts.ca_bundle)
    kube.wait_for(lambda: "connection refused" in verdict())

    store_certificate(kube, namespace, "c-right", charts.for_service("it", namespace))

    assert verdict() == "admitted"


def test_a_tests_own_route_wins_over_the_stand_in(sandbox, kube, namespace, govern, tmp_path):
    authority = Authority(tmp_path)
    pair, verdict = authority.for_service("it", namespace), govern(caBundle=authority.ca_bundle)
    store_certificate(kube, namespace, "tls", pair)
    start_pod(kube, namespace)
    kube.wait_for(lambda: verdict() == "admitted")
    address = kube.get("Service", "it", namespace)["spec"]["clusterIP"]

    with webhook_pod(pair) as port, sandbox.control_plane.egress.route(address, 443, port):
        kube.wait_for(lambda: "says no" in verdict())
    kube.wait_for(lambda: verdict() == "admitted")


def test_a_conversion_webhook_serves_an_object_in_another_version(kube, namespace):
    group, schema = f"{namespace}.example", {"openAPIV3Schema": {"type": "object"}}
    client = {"service": {"namespace": namespace, "name": "it"}}
    spec = {
        "group": group,
        "names": {"kind": "Gadget", "plural": "gadgets"},
        "scope": "Namespaced",
        "versions": [
            {"name": name, "served": True, "storage": name == "v1", "schema": schema}
            for name in ("v1", "v2")
        ],
        "conversion": {
            "strategy": "Webhook",
            "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]},
        },
    }
    start_pod(kube, namespace)
    kind, name = "CustomResourceDefinition", f"gadgets.{group}"
    kube.create(manifest("apiextensions.k8s.io/v1", kind, None, name, spec=spec))
    try:
        kube.create(manifest(f"{group}/v1", "Gadget", namespace))
        read = kube.request("GET", f"/apis/{group}/v2/namespaces/{namespace}/gadgets/it")
    finally:
        kube.delete(kind, name)
        kube.wait_for(lambda: not kube.get(kind, name))

    assert read["apiVersion"] == f"{group}/v2"


def test_an_api_service_is_available_only_while_a_pod_is_ready(kube, namespace):
    group = f"{namespace}.example"
    spec = {
        "group": group,
        "version": "v1",
        "service": {"namespace": namespace, "name": "it"},
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    }
    start_pod(kube, namespace)
    api = manifest("apiregistration.k8s.io/v1", "APIService", None, f"v1.{group}", spec=spec)

    def served():
        # The server's proxy learns of the status a moment after it is written.
        with suppress(KubeError):
            return kube.request("GET", f"/apis/{group}/v1")

    try:
        await_status(kube, kube.create(api), holds("Available"))
        assert kube.wait_for(served)["groupVersion"] == f"{group}/v1"

        crash_pods(kube, namespace)
        await_status(kube, api, lambda status: not holds("Available")(status))
    finally:
        kube.delete("APIService", f"v1.{group}")
        # While it is listed, it would keep the next test's Namespace from being deleted.
        kube.wait_for(lambda: group not in str(kube.request("GET", "/apis")))


@needs_corpus
def test_metrics_server_and_a_cluster_issuer_deploy_and_namespaces_can_still_go():
    with Sandbox(wait_scale=0.2) as sandbox:  # Its own, since both change the whole cluster.
        kube, stack = sandbox.kube, sandbox.stack()
        metrics, issuing = stack.resource("Metrics"), stack.resource("Issuing")
        for resource, name, more in (
            (metrics, "metrics-server-v0.8.1.yaml", ""),
            (issuing, "cert-manager-v1.18.0.yaml", f"\n---{ISSUER}"),
        ):
            uri = sandbox.upload((CORPUS / name).read_text() + more)
            answer = resource.create(ManifestS3Uri=uri, TimeoutSeconds=120)
            assert answer.ok, answer.reason
        assert holds("Available")(kube.get("APIService", "v1beta1.metrics.k8s.io")["status"])
        assert kube.get("ClusterIssuer", "own")

        answer = issuing.delete()

        assert answer.ok, answer.reason
        kube.wait_for(lambda: not kube.get("Namespace", "cert-manager"))
