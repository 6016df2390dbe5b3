"""`kubectl get -o yaml` output must apply on a cluster other than the one that it came from."""

import json

import pytest

from tests.input.reading import objects, read, thing

UID = "0b6e8f0a-4c1d-4a57-9d0e-0c2f6a1e7b33"


def written(kind, metadata=None, api_version="v1", **fields):
    metadata = {"name": "a", **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def exported(obj):
    return json.dumps(obj | {"metadata": obj["metadata"] | {"uid": UID}})


def test_server_fields_and_bookkeeping_are_dropped():
    metadata = {
        "name": "a",
        "resourceVersion": "7",
        "generation": 2,
        "creationTimestamp": "2024-01-01T00:00:00Z",
        "deletionTimestamp": "2024-01-02T00:00:00Z",
        "managedFields": [{"manager": "kubectl"}],
        "finalizers": ["foregroundDeletion"],
        "annotations": {
            "kubectl.kubernetes.io/last-applied-configuration": "{}",
            "kubestep.io/claims": "[]",
            "kubestep.io/origin": "created",
            "kubestep.io/kept": "shop",
        },
    }
    assert objects(exported(thing(metadata=metadata, status={"ready": True}))) == [thing()]


ASSIGNED = {"annotations": {"pv.kubernetes.io/bound-by-controller": "yes"}}
JOB_LABELS = {"batch.kubernetes.io/controller-uid": UID, "app": "a"}
TOKEN = "kubernetes.io/service-account-token"
TIED_TO_THEIR_CLUSTER = {
    "owner": (written("ConfigMap", {"ownerReferences": [{"uid": UID}]}), written("ConfigMap")),
    "service address": (
        written("Service", spec={"clusterIP": "10.0.0.1", "clusterIPs": ["10.0.0.1"], "ports": []}),
        written("Service", spec={"ports": []}),
    ),
    "job selector": (
        written(
            "Job",
            api_version="batch/v1",
            spec={
                "selector": {"matchLabels": {}},
                "template": {"metadata": {"labels": JOB_LABELS}},
            },
        ),
        written(
            "Job", api_version="batch/v1", spec={"template": {"metadata": {"labels": {"app": "a"}}}}
        ),
    ),
    "assigned volume": (
        written("PersistentVolumeClaim", ASSIGNED, spec={"volumeName": "pvc-1"}),
        written("PersistentVolumeClaim", spec={}),
    ),
    "volume's claim": (
        written("PersistentVolume", spec={"claimRef": {"name": "data", "uid": UID}}),
        written("PersistentVolume", spec={"claimRef": {"name": "data"}}),
    ),
    "node": (written("Pod", spec={"nodeName": "n1"}), written("Pod", spec={})),
    "token": (
        written("Secret", type=TOKEN, data={"token": "aGk="}),
        written("Secret", type=TOKEN, data={}),
    ),
}


@pytest.mark.parametrize(
    ("obj", "portable"), TIED_TO_THEIR_CLUSTER.values(), ids=TIED_TO_THEIR_CLUSTER
)
def test_what_a_cluster_assigned_is_dropped_from_exports_only(obj, portable):
    assert objects(exported(obj)) == [portable]
    assert objects(json.dumps(obj)) == [obj]


@pytest.mark.parametrize(
    "obj",
    [
        written("Service", spec={"clusterIP": "None"}),
        written("PersistentVolumeClaim", spec={"volumeName": "chosen"}),
        written("Job", api_version="batch/v1", spec={"manualSelector": True, "selector": {"a": 1}}),
        written("ConfigMap", {"finalizers": ["example.com/backup"]}),
    ],
)
def test_what_the_author_chose_survives_an_export(obj):
    assert objects(exported(obj)) == [obj]


def test_a_dropped_address_is_reported():
    (warning,) = read(exported(written("Service", spec={"clusterIP": "10.0.0.1"}))).warnings
    assert warning.endswith("Service/a is an export, so these are left out: spec.clusterIP.")


WORKLOADS = """
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {ports: [{port: 80}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  suspend: true
  template:
    spec: {restartPolicy: Never, containers: [{name: a, image: a}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: a, image: a}]}
"""


@pytest.mark.parametrize("output", ["yaml", "json"])
def test_a_real_export_is_accepted_as_new_objects(kube, namespace, output):
    kube.kubectl("apply", "-n", namespace, "-f", "-", input=WORKLOADS)
    export = kube.kubectl(
        "get", "service,job,deployment", "-n", namespace, "-o", output, "--show-managed-fields"
    )
    copies = objects(export)
    for obj in copies:
        obj["metadata"]["name"] += "-copy"

    applied = [kube.apply(obj) for obj in copies]

    assert [obj["kind"] for obj in applied] == ["Service", "Job", "Deployment"]
    assert not any(obj["metadata"]["uid"] in export for obj in applied)
