"""Takes one contender through one workload's scenarios, and notes what each cost.

It checks the cluster after each scenario, so that a contender cannot win by not deploying.
"""

import json
import secrets
import time
from dataclasses import dataclass, field

from kubestep.model.objects.identity import Object
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.contenders import Contender, DeployError, Kubestep, Timed
from scripts.bench.workloads import CREATE, Workload


@dataclass
class Sample:
    """What one deploy cost. Only kubestep has the figures after `start`."""

    seconds: float
    requests: int
    writes: int
    start: float = 0
    transitions: int = 0
    history_events: int = 0
    emulator_seconds: float = 0
    """Between the functions, and inside them waiting for moto."""
    step_seconds: dict[str, float] = field(default_factory=dict)
    step_bytes: dict[str, int] = field(default_factory=dict)
    profile: dict[str, float] = field(default_factory=dict)
    """The seconds by what they went on, where the functions were profiled."""


def measure(sandbox: Sandbox, kind: type[Contender], workload: Workload) -> dict[str, Sample]:
    """Returns a sample for each scenario. Raises DeployError if the contender fails any."""
    namespace = f"bench-{secrets.token_hex(4)}"
    sandbox.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    contender, samples = kind(sandbox, namespace), {}
    try:
        for scenario, objects in workload.versions.items():
            timed = contender.prepare(objects, is_new=scenario == CREATE)
            samples[scenario] = sample_of(sandbox, contender, timed)
            _check_arrival(sandbox, objects[-1], namespace)
    finally:
        if not workload.is_namespaced:
            listed = "\n".join(map(json.dumps, workload.versions[CREATE]))
            sandbox.kube.kubectl(
                "delete", "--ignore-not-found", "-n", namespace, "-f", "-", input=listed
            )
    return samples


def sample_of(sandbox: Sandbox, contender: Contender, timed: Timed) -> Sample:
    """Makes the call, and returns what it cost."""
    mark, invoked = sandbox.control_plane.audit_mark(), len(sandbox.lambdas.invocations)
    in_moto, start = sandbox.seconds_in_moto, time.time()
    timed()
    end = time.time()
    answer = contender.request.wait() if isinstance(contender, Kubestep) else None
    requests = sandbox.control_plane.requests_since(mark)
    sample = Sample(
        end - start, len(requests), sum(request.is_write for request in requests), start
    )
    if answer:
        sample.transitions, sample.history_events = len(answer.states()), len(answer.history())
        for call in sandbox.lambdas.invocations[invoked:]:
            step, seconds = call.function, max(0, min(call.duration, end - call.start))
            sample.step_seconds[step] = sample.step_seconds.get(step, 0) + seconds
            sample.step_bytes[step] = max(sample.step_bytes.get(step, 0), call.peak_rss)
        between = max(0, sample.seconds - sum(sample.step_seconds.values()))
        sample.emulator_seconds = between + sandbox.seconds_in_moto - in_moto
    return sample


def _check_arrival(sandbox: Sandbox, declared: Object, namespace: str) -> None:
    """The last object changes in every scenario that changes anything."""
    live = sandbox.kube.request("GET", sandbox.kube.path_of(declared, namespace))
    wanted = (declared["metadata"].get("annotations") or {}).items()
    has_annotations = wanted <= live["metadata"].get("annotations", {}).items()
    if not has_annotations or live.get("data", {}) != (declared.get("data") or {}):
        raise DeployError(f"{declared['metadata']['name']} is not as declared.")
