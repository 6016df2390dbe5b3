"""Times the rebuild of a lost cluster, beside installing the same charts with Helm one by one.

Each starts on a new control plane, and is timed as a user would: from its command's start.
"""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from kubestep.inputs.properties.types import CHART_TYPE
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.charts import INSTALL, Chart
from scripts.bench.contenders import DeployError
from scripts.bench.prometheus import prometheus_operator

_CLUSTER = "lost"
Command = list[str | Path]


def compare(charts: Sequence[Chart], rounds: int) -> str:
    """Returns the table of both times. Raises DeployError if either fails."""
    rebuilds, installs = [], []
    rebuild: Command = ["kubestep", "reconcile", "--all", "--cluster", _CLUSTER, "--yes"]
    for number in range(rounds):
        print(f"rebuild: round {number + 1}", file=sys.stderr)
        with Sandbox() as sandbox:
            _deploy(sandbox, charts)
            rebuilds.append(_seconds(sandbox, charts, [rebuild]))
            installs.append(_seconds(sandbox, charts, [_install(sandbox, it) for it in charts]))
    ours, helms = median(rebuilds), median(installs)
    return (
        "## Rebuild\n\n"
        "| Charts | Seconds of `kubestep reconcile --all` | Of `helm install` | Ratio |\n"
        "|---|---|---|---|\n"
        f"| {len(charts)} | {ours:.2f} | {helms:.2f} | {ours / helms:.2f} |\n"
    )


def _deploy(sandbox: Sandbox, charts: Sequence[Chart]) -> None:
    sandbox.clusters.declare(_CLUSTER)
    stack = sandbox.stack()
    with prometheus_operator(sandbox.clusters.plane_of(_CLUSTER).kube):
        for number, chart in enumerate(charts):
            answer = stack.resource(f"Chart{number}", CHART_TYPE).create(
                ClusterName=_CLUSTER,
                ChartAssetURL=sandbox.upload(chart.archive, f"{chart.name}.tgz"),
                Namespace=chart.name,
                Values=json.dumps(chart.values[INSTALL]),
            )
            if not answer.ok:
                raise DeployError(answer.reason)


def _install(sandbox: Sandbox, chart: Chart) -> Command:
    archive, values = (sandbox.folder / f"{chart.name}.{it}" for it in ("tgz", "json"))
    archive.write_bytes(chart.archive)
    values.write_text(json.dumps(chart.values[INSTALL]))
    place = ["--kube-context", _CLUSTER, "--namespace", chart.name, "--create-namespace"]
    return ["helm", "install", chart.name, archive, "--values", values, "--wait", *place]


def _seconds(sandbox: Sandbox, charts: Sequence[Chart], commands: Sequence[Command]) -> float:
    """Makes the cluster anew, and returns how long the commands take to fill it."""
    sandbox.clusters.delete(_CLUSTER)
    sandbox.clusters.declare(_CLUSTER)
    kube, env = sandbox.clusters.plane_of(_CLUSTER).kube, sandbox.env
    env["HOME"] = str(sandbox.folder)
    with prometheus_operator(kube):
        start = time.perf_counter()
        for command in commands:
            done = subprocess.run(command, env=env, capture_output=True, text=True)
            if done.returncode:
                raise DeployError(done.stdout + done.stderr)
        seconds = time.perf_counter() - start
    for chart in charts:
        if not kube.list("Secret", chart.name, "owner=helm,status=deployed"):
            raise DeployError(f"The new cluster has no release of {chart.name}.")
    return seconds
