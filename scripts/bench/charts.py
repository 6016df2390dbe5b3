"""Times the install and the upgrade of real charts, beside Helm's.

Each contender gets a new cluster for each chart, since charts leave CRDs and webhooks behind. Both
first deploy a small chart there, which warms the functions, Helm's caches and the server alike.
"""

import csv
import json
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubestep.features.charts.source.archives import files_of, packed
from kubestep.features.charts.source.locations import described_in
from kubestep.features.charts.source.values import Values
from kubestep.inputs.manifest import parse_yaml_value
from kubestep.inputs.properties.types import CHART_TYPE
from kubestep.model.errors import KubestepError
from kubestep.model.objects.identity import annotations_of
from kubestep.model.objects.merge_patch import merged
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.contenders import DeployError, Helm, Kubestep, Timed
from scripts.bench.measurements import Sample, sample_of
from scripts.bench.profiles import invocations_in, profile_of, profiling
from scripts.bench.prometheus import prometheus_operator

INSTALL, UPGRADE = "install", "upgrade"
_VALUE = "podAnnotations"
CHANGE = {"bench.example.test/edition": "b"}
# The server goes on working for a moment after new CRDs, which is not the next deploy's doing.
_REST_SECONDS = 1.5


@dataclass(frozen=True)
class Chart:
    """A chart's archive, with its values for the install and for the upgrade."""

    name: str
    version: str
    archive: bytes
    install: Values
    change: Values

    @property
    def values(self) -> dict[str, Values]:
        """The values by scenario."""
        return {INSTALL: self.install, UPGRADE: merged(self.install, self.change)}

    @classmethod
    def of(cls, archive: bytes, source: str, values: Values) -> "Chart":
        """Returns the chart, whose upgrade annotates the pods of its main workload."""
        files = files_of(archive)
        defaults = parse_yaml_value(files.get("values.yaml", b""), source) or {}
        change: Values = {_VALUE: CHANGE}
        if _VALUE not in defaults and (part := next(_main_parts(defaults), None)):
            change = {part: change}
        described = described_in(files, source)
        return cls(described.name, described.version, archive, values, change)


def _main_parts(defaults: dict[str, Any]) -> Iterator[str]:
    for name, part in defaults.items():
        if name.lower().endswith(("controller", "operator")) and _VALUE in (part or {}):
            yield name


def charts_at(path: Path) -> list[Chart]:
    """Returns the chart in an archive, or those in a folder. A SOURCES.tsv beside gives values."""
    index = (path if path.is_dir() else path.parent) / "SOURCES.tsv"
    rows = csv.DictReader(index.read_text().splitlines(), delimiter="\t") if index.exists() else ()
    values = {f"{row['chart']}-{row['version']}": json.loads(row["minimal values"]) for row in rows}
    archives = sorted(path.glob("*.tgz")) if path.is_dir() else [path]
    if not archives:
        raise KubestepError(f"{path} holds no chart's .tgz.")
    return [Chart.of(it.read_bytes(), it.name, values.get(it.stem, {})) for it in archives]


def small_chart() -> Chart:
    """Returns a chart of one Deployment and one hook."""
    deployment = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {{ toJson .Values.podAnnotations }} }
    spec: {containers: [{name: web, image: "example.test/web:1"}]}
"""
    hook = """
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook
  annotations: {helm.sh/hook: pre-install}
"""
    files = {
        "Chart.yaml": "apiVersion: v2\nname: small\nversion: 1.0.0\n",
        "values.yaml": f"{_VALUE}: {{}}\n",
        "templates/deployment.yaml": deployment,
        "templates/hook.yaml": hook,
    }
    return Chart.of(packed({name: text.encode() for name, text in files.items()}), "small", {})


class KubestepChart(Kubestep):
    """kubestep's `Custom::HelmChart`."""

    resource_type = CHART_TYPE

    def prepare_chart(self, chart: Chart, scenario: str) -> Timed:
        """Uploads the chart, and returns a call that waits for CloudFormation's answer."""
        uri = self._sandbox.upload(chart.archive, f"{chart.name}.tgz")
        properties = {"ChartAssetURL": uri, "Values": json.dumps(chart.values[scenario])}
        return self.sending(properties, is_new=scenario == INSTALL)


class HelmChart(Helm):
    """Helm, with the option that makes it wait, and roll back as kubestep does."""

    def prepare_chart(self, chart: Chart, scenario: str) -> Timed:
        """Writes the chart and its values, and returns the call of helm."""
        archive, values = self._folder / "chart.tgz", self._folder / "values.json"
        archive.write_bytes(chart.archive)
        values.write_text(json.dumps(chart.values[scenario]))
        return self.upgrading(chart.name, archive, "--create-namespace", "--values", values)


ChartContender = type[KubestepChart] | type[HelmChart]
Results = dict[str, dict[str, list[dict[str, Sample]]]]
"""By chart and contender: the samples of each round."""


def measure_chart(
    sandbox: Sandbox, kind: ChartContender, chart: Chart, namespace: str, rest: float = 0
) -> dict[str, Sample]:
    """Returns a sample for each scenario. Raises DeployError if the contender fails either."""
    contender, samples = kind(sandbox, namespace), {}
    for scenario in (INSTALL, UPGRADE):
        timed = contender.prepare_chart(chart, scenario)
        time.sleep(rest)
        samples[scenario] = sample_of(sandbox, contender, timed)
    pods = sandbox.kube.list("Pod", namespace)
    if not any(CHANGE.items() <= annotations_of(pod).items() for pod in pods):
        raise DeployError(f"No pod of {chart.name} has the changed value.")
    return samples


def measure_on_a_new_cluster(kind: ChartContender, chart: Chart) -> dict[str, Sample]:
    """Returns a sample for each scenario, with its profile if the contender has functions."""
    with profiling() as log, Sandbox() as sandbox, prometheus_operator(sandbox.kube):
        measure_chart(sandbox, kind, small_chart(), "warm-up")
        samples = measure_chart(sandbox, kind, chart, "platform", _REST_SECONDS)
        for sample in samples.values():
            if invocations := invocations_in(log, sample.start, sample.start + sample.seconds):
                sample.profile = profile_of(invocations, sample.seconds)
    return samples


def compare(charts: Sequence[Chart], rounds: int) -> Results:
    """Returns the samples of both contenders. Raises DeployError if either fails a chart."""
    results: Results = {}
    kinds: list[ChartContender] = [KubestepChart, HelmChart]
    for number in range(rounds):
        for chart in charts:
            for kind in kinds:
                print(f"{chart.name}: round {number + 1}, {kind.title}", file=sys.stderr)
                samples = measure_on_a_new_cluster(kind, chart)
                results.setdefault(chart.name, {}).setdefault(kind.title, []).append(samples)
    return results
