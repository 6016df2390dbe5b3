"""Times a deploy of five objects with cold functions, and by aws-cdk's handler started cold."""

import json
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field

from kubestep.model.objects.identity import Object
from kubestep_tools.sandbox.aws.cloudformation import Resource
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.aws_cdk import KubectlHandler
from scripts.bench.cold_loads import Setup
from scripts.bench.contenders import DeployError

KUBESTEP, CDK, WARM = "kubestep, cold", "aws-cdk's handler, cold", "kubestep, warm"

_EDITION = "bench.example.test/edition"
_PRUNE_LABEL = "aws.cdk.eks/prune-bench"
_KINDS: list[Object] = [
    {"apiVersion": "v1", "kind": "ServiceAccount"},
    {"apiVersion": "v1", "kind": "ConfigMap", "data": {"mode": "live"}},
    {"apiVersion": "v1", "kind": "Secret", "data": {"key": "YmVuY2htYXJr"}},
    {"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}},
    {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "spec": {"podSelector": {}}},
]


@dataclass(frozen=True)
class Deploy:
    """The time from one request to its answer, and for kubestep the CPU time of each step."""

    seconds: float
    cpu_seconds: dict[str, float] = field(default_factory=dict)


def deploy_rounds(setup: Setup, rounds: int) -> dict[tuple[str, str], list[Deploy]]:
    """Returns each round's deploys, by contender and request type."""
    deploys: dict[tuple[str, str], list[Deploy]] = defaultdict(list)
    with Sandbox() as sandbox, sandbox.lambdas.from_bundle(setup.python, setup.bundle):
        cdk = KubectlHandler(sandbox, setup)
        # The emulators are slow on their own first requests, which AWS is not.
        _by_kubestep(sandbox, sandbox.stack().resource("Bench"), "Create", _objects("first", "a"))
        for number in range(rounds):
            print(f"Cold functions: round {number + 1}", file=sys.stderr)
            resource, ours, theirs = sandbox.stack().resource("Bench"), f"a{number}", f"b{number}"
            for request in ("Create", "Update"):
                deploys[CDK, request].append(
                    _by_aws_cdk(sandbox, cdk, request, _objects(theirs, request))
                )
                sandbox.lambdas.cool()
                cold = _by_kubestep(sandbox, resource, request, _objects(ours, request))
                deploys[KUBESTEP, request].append(cold)
            warm = _by_kubestep(sandbox, resource, "Update", _objects(ours, "again"))
            added = {step: cpu - cold.cpu_seconds[step] for step, cpu in warm.cpu_seconds.items()}
            deploys[WARM, "Update"].append(Deploy(warm.seconds, added))
    return deploys


def _objects(name: str, edition: str) -> list[Object]:
    """Five kinds with no pod to wait for, since aws-cdk would not. An edition changes all five."""
    metadata = {
        "name": name,
        "namespace": "default",
        "labels": {f"{_PRUNE_LABEL}-{name}": ""},
        "annotations": {_EDITION: edition},
    }
    return [kind | {"metadata": metadata} for kind in _KINDS]


def _by_kubestep(
    sandbox: Sandbox, resource: Resource, request: str, objects: list[Object]
) -> Deploy:
    """Each step's CPU time is over its worker's whole life."""
    invoked, start = len(sandbox.lambdas.invocations), time.perf_counter()
    pending = resource.send(request, {"Manifest": json.dumps(objects)})
    answer = pending.first_answer()
    seconds = time.perf_counter() - start
    pending.wait()
    if not answer.ok:
        raise DeployError(answer.reason)
    _check_arrival(sandbox, objects)
    calls = sandbox.lambdas.invocations[invoked:]
    return Deploy(seconds, {call.function: call.cpu_seconds for call in calls})


def _by_aws_cdk(
    sandbox: Sandbox, handler: KubectlHandler, request: str, objects: list[Object]
) -> Deploy:
    (label,) = objects[0]["metadata"]["labels"]
    properties = {
        "ClusterName": sandbox.cluster_name,
        "RoleArn": sandbox.deployer_role_arn,
        "Manifest": json.dumps(objects),
        "PruneLabel": label,
    }
    start = time.perf_counter()
    handler.serve(request, "Custom::AWSCDK-EKS-KubernetesResource", properties)
    seconds = time.perf_counter() - start
    handler.cool()
    _check_arrival(sandbox, objects)
    return Deploy(seconds)


def _check_arrival(sandbox: Sandbox, objects: list[Object]) -> None:
    for obj in objects:
        live = sandbox.kube.request("GET", sandbox.kube.path_of(obj, "default"))
        if live["metadata"]["annotations"][_EDITION] != obj["metadata"]["annotations"][_EDITION]:
            raise DeployError(f"{obj['kind']}/{obj['metadata']['name']} is not as declared.")
