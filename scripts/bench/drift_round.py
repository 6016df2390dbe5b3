"""Counts what a drift round uses of all that AWS limits or bills, as the releases grow in number.

The functions start cold, as they would each hour. Every request that they make is held for as long
as one might take on AWS, since Lambda bills that wait too.
"""

import json
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kubestep.model.objects.identity import Object
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench import workloads
from scripts.bench.contenders import DeployError

_OBJECTS, _DRIFTING_EVERY = 10, 10
_LATENCY_SECONDS = 0.02
_HOURS_A_MONTH = 730
# List prices in us-east-1. S3 bills a listing as a write.
_TRANSITION, _GB_SECOND, _INVOCATION, _WRITE, _READ = 25e-6, 16.7e-6, 0.2e-6, 5e-6, 0.4e-6
_WRITES = ("PutObject", "ListObjectsV2")


@dataclass(frozen=True)
class Usage:
    """What one round used."""

    releases: int
    mended: int
    seconds: float
    history_events: int
    transitions: int
    """With those of the executions that it started."""
    invocations: int
    gb_seconds: float
    writes: int
    reads: int
    peak_bytes: int

    @property
    def dollars_a_month(self) -> float:
        """The cost for each release, if such a round runs every hour."""
        of_lambda = self.gb_seconds * _GB_SECOND + self.invocations * _INVOCATION
        of_s3 = self.writes * _WRITE + self.reads * _READ
        return (self.transitions * _TRANSITION + of_lambda + of_s3) * _HOURS_A_MONTH / self.releases


def measure_rounds(sandbox: Sandbox, sizes: Sequence[int]) -> list[Usage]:
    """Returns a quiet round's usage at each size. At the first, one that mends a tenth follows."""
    usages, objects = list[Usage](), workloads.config_maps(_OBJECTS).versions[workloads.CREATE]
    for size in sorted(sizes):
        print(f"drift: {size} releases", file=sys.stderr)
        new = range(usages[-1].releases if usages else 0, size)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda number: _deploy(sandbox, number, objects), new))
        usages.append(_round(sandbox, size, 0))
        if len(usages) == 1:
            drifting = range(0, size, _DRIFTING_EVERY)
            for number in drifting:
                sandbox.kube.request("DELETE", sandbox.kube.path_of(objects[0], f"round-{number}"))
            usages.append(_round(sandbox, size, len(drifting)))
    return usages


def _deploy(sandbox: Sandbox, number: int, objects: list[Object]) -> None:
    namespace = f"round-{number}"
    sandbox.kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    resource = sandbox.stack().resource("Bench")
    answer = resource.create(Manifest=json.dumps(objects), Namespace=namespace, OnDrift="mend")
    if not answer.ok:
        raise DeployError(answer.reason)


def _round(sandbox: Sandbox, releases: int, drifting: int) -> Usage:
    """Raises DeployError if the round misses any release or any drift."""
    machine, lambdas = sandbox.machine, sandbox.lambdas
    earlier, invoked = len(machine.started), len(lambdas.invocations)
    lambdas.cool()
    with sandbox.intercept(lambda _: time.sleep(_LATENCY_SECONDS)) as calls:
        start = time.perf_counter()
        execution = sandbox.check_drift(timeout=3600)
        seconds = time.perf_counter() - start
    counts = execution.get("output", {}).get("counts")
    if counts != {"releases": releases, "drifted": 0, "mended": drifting, "unchecked": 0}:
        raise DeployError(f"The round was to mend {drifting} of {releases} releases: {counts}")
    invocations = lambdas.invocations[invoked:]
    return Usage(
        releases=releases,
        mended=drifting,
        seconds=seconds,
        history_events=len(machine.history(execution["executionArn"])),
        # Each execution's start and end are billed too.
        transitions=sum(len(machine.states(it)) + 2 for it in machine.started[earlier:]),
        invocations=len(invocations),
        gb_seconds=sum(
            it.duration * lambdas.function(it.function).memory_mb / 1024 for it in invocations
        ),
        writes=sum(call.operation in _WRITES for call in calls),
        reads=sum(call.operation == "GetObject" for call in calls),
        peak_bytes=max(it.peak_rss for it in invocations),
    )
