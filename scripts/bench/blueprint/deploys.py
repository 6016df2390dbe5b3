"""Creates a blueprint's resources and then updates them all, as CloudFormation would.

Each request is sent as soon as all that it depends on has been answered. Resources of other types
take no time.
"""

import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import replace
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from kubestep.inputs.properties.aws_cdk import HELM_CHART
from kubestep.model.objects.identity import annotations_of
from kubestep.store.chart import RELEASE_NAME
from kubestep_tools.sandbox.aws.account import arn
from kubestep_tools.sandbox.host.server import Request, Response, Server
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.blueprint import handlers
from scripts.bench.blueprint.handlers import Handler
from scripts.bench.blueprint.template import (
    TEMPLATES,
    Declared,
    Properties,
    changed,
    served_in,
    with_adopted_id,
)
from scripts.bench.charts import CHANGE, Chart, small_chart
from scripts.bench.cold_loads import Setup
from scripts.bench.contenders import DeployError, Kubestep
from scripts.bench.prometheus import prometheus_operator

KUBESTEP, AWS_CDK = Kubestep.title, "aws-cdk's handler"
REQUESTS = ("Create", "Update")
# The server and the controllers go on working after a deploy's last answer.
_REST_SECONDS = 5
_WIDEST = 10
_ROLE = arn("iam", "role/ClusterCreationRole")


class Case(NamedTuple):
    """One figure of the comparison."""

    contender: str
    is_warm: bool
    request_type: str


def compare(
    folder: Path, charts: Sequence[Chart], setup: Setup, rounds: int
) -> dict[Case, list[float]]:
    """Returns each round's seconds. `folder` has the app's template with the line and without."""
    if not all((folder / name).exists() for name in TEMPLATES.values()):
        raise DeployError(f"{folder} lacks the blueprint's templates. `make bench` writes them.")
    seconds: dict[Case, list[float]] = defaultdict(list)
    for number in range(rounds):
        for contender in (KUBESTEP, AWS_CDK):
            resources = json.loads((folder / TEMPLATES[contender == KUBESTEP]).read_text())
            for is_warm in (True, False):
                print(f"blueprint: round {number + 1}, {contender}", file=sys.stderr)
                with Sandbox() as sandbox:
                    taken = measure(sandbox, setup, contender, resources, charts, is_warm=is_warm)
                for request_type in REQUESTS:
                    seconds[Case(contender, is_warm, request_type)].append(taken[request_type])
    return seconds


def measure(
    sandbox: Sandbox,
    setup: Setup,
    contender: str,
    template: Mapping[str, Any],
    charts: Sequence[Chart],
    *,
    is_warm: bool,
    rest: float = _REST_SECONDS,
) -> dict[str, float]:
    """Returns the seconds of each request type. Raises DeployError if anything fails to arrive."""
    sandbox.eks.grant_access(_ROLE, ["system:masters"])
    started = handlers.kubestep if contender == KUBESTEP else handlers.aws_cdk
    with (
        _repository([*charts, small_chart()]) as url,
        prometheus_operator(sandbox.kube),
        started(sandbox, setup) as handler,
    ):
        own = {"ServiceToken": sandbox.service_token, "ClusterName": sandbox.cluster_name}
        own |= {"RoleArn": _ROLE, "Repository": url}
        if is_warm:
            _create_and_update(handler, _warm_up(own), [small_chart()], between=lambda: None)

        def between() -> None:
            time.sleep(rest)
            if not is_warm:
                handler.cool()

        resources = served_in(template["Resources"], own)
        seconds = _create_and_update(handler, resources, charts, between)
    _check_arrival(sandbox, resources)
    return seconds


def _warm_up(own: Properties) -> dict[str, Declared]:
    """Returns small charts that need as many processes as the blueprint does at its widest."""
    names = (f"warm{number}" for number in range(_WIDEST))
    chart = own | {"Chart": "small", "Version": "1.0.0", "CreateNamespace": "true", "Wait": "true"}
    return {
        name: Declared(HELM_CHART, chart | {"Release": name, "Namespace": name}, frozenset())
        for name in names
    }


def _create_and_update(
    handler: Handler,
    first: Mapping[str, Declared],
    charts: Sequence[Chart],
    between: Callable[[], None],
) -> dict[str, float]:
    second = {
        name: replace(it, properties=changed(it.properties, charts)) for name, it in first.items()
    }
    seconds, physical_ids = {}, dict[str, str]()
    for request_type, resources in zip(REQUESTS, (first, second), strict=True):
        between()
        start = time.perf_counter()
        send_all(handler, request_type, resources, physical_ids)
        seconds[request_type] = time.perf_counter() - start
    return seconds


def send_all(
    handler: Handler,
    request_type: str,
    resources: Mapping[str, Declared],
    physical_ids: dict[str, str],
) -> None:
    """Sends each resource's request in its turn, and notes the physical ids of the answers."""
    order = TopologicalSorter({name: it.waits_for for name, it in resources.items()})
    order.prepare()
    sent: dict[Future[str], str] = {}
    with ThreadPoolExecutor(len(resources)) as pool:
        while order.is_active():
            for name in order.get_ready():
                given = with_adopted_id(resources[name].properties, physical_ids)
                sent[
                    pool.submit(handler.serve, request_type, name, resources[name].type, given)
                ] = name
            for answered in wait(sent, return_when=FIRST_COMPLETED).done:
                name = sent.pop(answered)
                physical_ids[name] = answered.result()
                order.done(name)


@contextmanager
def _repository(charts: Sequence[Chart]) -> Iterator[str]:
    """Yields the address of a chart repository on loopback."""
    archives = {f"/{chart.name}.tgz": chart.archive for chart in charts}
    entries = {
        it.name: [{"name": it.name, "version": it.version, "urls": [f"{it.name}.tgz"]}]
        for it in charts
    }

    def serve(request: Request) -> Response:
        if request.path == "/index.yaml":
            return Response.json({"apiVersion": "v1", "entries": entries})
        return Response(200, archives[request.path])

    with closing(Server(serve)) as server:
        yield server.url


def _check_arrival(sandbox: Sandbox, resources: Mapping[str, Declared]) -> None:
    kube = sandbox.kube
    workloads = [*kube.list("Deployment"), *kube.list("DaemonSet")]
    updated = {
        annotations_of(it).get(RELEASE_NAME)
        for it in workloads
        if CHANGE.items() <= annotations_of(it["spec"]["template"]).items()
    }
    for name, declared in resources.items():
        objects = json.loads(declared.properties.get("Manifest", "[]"))
        live = [kube.request("GET", kube.path_of(obj)) for obj in objects]
        has_arrived = all(CHANGE.items() <= annotations_of(obj).items() for obj in live)
        if not (has_arrived if objects else declared.properties["Release"] in updated):
            raise DeployError(f"{name} is not as the update declares it.")
