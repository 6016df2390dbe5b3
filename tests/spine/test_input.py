"""What `tests/input` shows of the reader holds all the way to the cluster."""

import json

import pytest
import yaml

from tests.objects import config_map, deployment, manifest, service

AWKWARD_TEXT = "🚀 naïve 日本語 \u2028 \x85 \x7f \ufeff \\u0041 ${HOME} \"q\" 'q' \t\r\n end"


def test_any_text_arrives_intact(stack, kube, namespace):
    objects = manifest(config_map("text", inline=AWKWARD_TEXT, substituted="${Text}"))
    value = AWKWARD_TEXT + "\nkind: Secret\n---\n${Text}"
    answer = stack.resource("App").create(
        Manifest=objects, Namespace=namespace, Substitutions={"Text": value}
    )

    assert answer.ok, answer.reason
    data = kube.get("ConfigMap", "text", namespace)["data"]
    assert data == {"inline": AWKWARD_TEXT, "substituted": value}


def test_manifests_larger_than_a_lambda_event_come_from_s3(sandbox, stack, kube, namespace):
    large = [config_map(f"large-{n}", filler="x" * 600_000) for n in range(2)]
    from_powershell = yaml.safe_dump(config_map("utf-16")).replace("\n", "\r\n").encode("utf-16")
    answer = stack.resource("App").create(
        Manifest=manifest(config_map("inline")),
        ManifestS3Uri=[sandbox.upload(manifest(*large)), sandbox.upload(from_powershell)],
        Namespace=namespace,
    )

    assert answer.ok, answer.reason
    assert kube.get("ConfigMap", "large-1", namespace)["data"] == large[1]["data"]
    assert kube.get("ConfigMap", "utf-16", namespace) and kube.get("ConfigMap", "inline", namespace)


def test_version_id_pins_a_manifest(sandbox, stack, kube, namespace, unique):
    uri = sandbox.upload(manifest(config_map("settings", a="pinned")), unique)
    head = sandbox.client("s3").head_object(Bucket=sandbox.bucket, Key=f"manifests/{unique}")
    sandbox.upload(manifest(config_map("settings", a="later")), unique)

    pinned = f"{uri}?versionId={head['VersionId']}"
    assert stack.resource("App").create(ManifestS3Uri=pinned, Namespace=namespace).ok
    assert kube.get("ConfigMap", "settings", namespace)["data"] == {"a": "pinned"}


def test_kubectl_export_of_a_release_deploys_elsewhere(stack, kube, namespace, unique):
    objects = manifest(deployment("web"), service("web"))
    assert stack.resource("Here").create(Manifest=objects, Namespace=namespace).ok
    export = kube.kubectl("get", "deployment,service", "-n", namespace, "-oyaml")
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": unique}})

    there = stack.resource("There")
    answer = there.create(Manifest=export.replace(namespace, unique))

    assert answer.ok, answer.reason
    annotations = kube.get("Service", "web", unique)["metadata"]["annotations"]
    assert annotations["kubestep.io/claims"] == there.release


def test_helm_hook_is_applied_with_a_warning(stack, kube, namespace):
    hook = config_map("hook")
    hook["metadata"]["annotations"] = {"helm.sh/hook": "pre-install"}
    answer = stack.resource("App").create(Manifest=manifest(hook), Namespace=namespace)

    assert answer.ok and "Helm hook" in answer.reason
    assert kube.get("ConfigMap", "hook", namespace)


@pytest.mark.parametrize(
    ("properties", "words"),
    [
        ({"Manifest": "# nothing\n---\n"}, "[]"),
        ({"Manifest": "kind: ConfigMap\n  apiVersion: v1\n"}, "Manifest, line 2"),
        ({"Manifest": config_map("as-a-map")}, "strings"),
        ({"Manifest": manifest(config_map("a", x="1"), config_map("a", x="2"))}, "ConfigMap/"),
        ({"Manifest": manifest(config_map("a", x="${Token[TOKEN.12]}"))}, "CDK token"),
        ({"Manifest": "[]", "Prun": False}, "Prune"),
        ({"ManifestS3Uri": "s3://no-such-bucket/shop.yaml"}, "shop.yaml does not exist"),
    ],
    ids=["empty", "syntax", "map", "twice", "token", "unknown-property", "missing-file"],
)
def test_bad_input_is_explained_and_changes_nothing(sandbox, stack, namespace, properties, words):
    resource = stack.resource("App")
    assert resource.create(Manifest=manifest(config_map("stays")), Namespace=namespace).ok

    with sandbox.cluster_requests() as requests:
        answer = resource.update(Namespace=namespace, **properties)

    assert answer.status == "FAILED"
    assert words in answer.reason and "Nothing was changed." in answer.reason
    assert requests.writes == []
    assert resource.roll_back().ok


def test_explicit_empty_list_prunes_everything(stack, kube, namespace):
    resource = stack.resource("App")
    assert resource.create(Manifest=manifest(config_map("goes")), Namespace=namespace).ok

    assert resource.update(Manifest=json.dumps([]), Namespace=namespace).ok
    assert kube.get("ConfigMap", "goes", namespace) is None
