"""Has helm render a chart against the live cluster, without writing to it.

`helm template` sees neither the cluster's kinds nor the revision's number, and fails on kinds that
the chart itself brings. A dry-run upgrade with Helm's memory driver has none of these faults: it
reads the cluster only for discovery and for the chart's `lookup` calls.
"""

import base64
import json
import os
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from kubestep.features.charts.helm import Helm, helm
from kubestep.features.charts.source.archives import Files, crds_alone, packed
from kubestep.features.charts.source.values import Values
from kubestep.store.chart import DeployedChart


class Access(NamedTuple):
    """How helm reaches the cluster."""

    endpoint: str
    ca_pem: str
    version: str
    token: str


def render(
    chart: DeployedChart,
    files: Files,
    values: Values,
    earlier: int,
    access: Access,
    scrub: Callable[[str], str],
) -> dict[str, Any]:
    """Returns the revision after `earlier`, in Helm's JSON. After 0, templates see an install."""
    with helm(scrub) as program:
        environment = {
            "KUBECONFIG": _kubeconfig(program, access),
            # Nothing would ever read the cache, and writing it takes a tenth of a small render.
            "KUBECACHEDIR": os.devnull,
            "HELM_DRIVER": "memory",
            "HELM_MEMORY_DRIVER_DATA": _history(program, chart, earlier),
        }
        upgrade = ["upgrade", "--install", "--dry-run=server", "--output=json"]
        return dict(json.loads(_run(program, upgrade, chart, files, values, environment)))


def bundled_crds(
    chart: DeployedChart, files: Files, values: Values, version: str, scrub: Callable[[str], str]
) -> str:
    """Returns the files in `crds/`. Only helm knows which subcharts the values enable."""
    if (bare := crds_alone(files)) is None:
        return ""
    with helm(scrub) as program:
        template = ["template", "--include-crds", f"--kube-version={version}"]
        return _run(program, template, chart, bare, values, {})


def _run(
    program: Helm,
    command: list[str],
    chart: DeployedChart,
    files: Files,
    values: Values,
    environment: dict[str, str],
) -> str:
    values_file = program.write("values.yaml", _as_yaml(values))
    options = [f"--namespace={chart.namespace}", f"--values={values_file}"]
    arguments = [*command, chart.release, *options, program.write("chart.tgz", packed(files))]
    return program.run(f"Chart {chart.name} {chart.version}", *arguments, env=environment)


def _as_yaml(values: Values) -> str:
    """JSON with YAML's escapes, since helm refuses surrogate pairs and some raw characters."""
    text = json.dumps(values, ensure_ascii=False)
    return re.sub(r"[^ -~]", lambda match: f"\\U{ord(match[0]):08x}", text)


def _kubeconfig(program: Helm, access: Access) -> str:
    authority = base64.b64encode(access.ca_pem.encode()).decode()
    cluster = {"server": access.endpoint, "certificate-authority-data": authority}
    config = {
        "current-context": "eks",
        "contexts": [{"name": "eks", "context": {"cluster": "eks", "user": "eks"}}],
        "clusters": [{"name": "eks", "cluster": cluster}],
        "users": [{"name": "eks", "user": {"token": access.token}}],
    }
    return program.write("kubeconfig", json.dumps(config))


def _history(program: Helm, chart: DeployedChart, earlier: int) -> str:
    """One empty revision is enough to make the render an upgrade."""
    stub = {
        "name": chart.release,
        "namespace": chart.namespace,
        "version": earlier,
        "manifest": "",
        "info": {"status": "deployed"},
        "chart": {"metadata": {"name": chart.name, "version": chart.version, "apiVersion": "v2"}},
    }
    return program.write("history.json", json.dumps([stub] if earlier else []))
