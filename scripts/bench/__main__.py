"""Times kubestep, from CloudFormation's request to its answer, beside other ways to deploy.

Each round has a new cluster and a new first contender, because a cluster slows as it fills.
"""

import argparse
import os
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from kubestep.model.errors import KubestepError
from kubestep_tools.app import BundleError, app_root
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench import charts, drift_round, largest, rebuild, report, workloads
from scripts.bench.blueprint import deploys
from scripts.bench.cold_deploys import deploy_rounds
from scripts.bench.cold_loads import Setup, load_once
from scripts.bench.contenders import PEERS, Contender, DeployError, Kubestep
from scripts.bench.measurements import Sample, measure
from scripts.bench.workloads import Workload

PARTS = ("blueprint", "cold", "charts", "rebuild", "objects", "scale", "largest", "drift")
# Its updates are throttled by kubectl itself: they take minutes, and hardly vary.
_MEASURED_ONCE = PEERS["cdk"]
_SCALE = 10
# `make bench` synthesizes the templates.
_BLUEPRINT = app_root() / "dist" / "blueprint"


def main(arguments: Sequence[str] | None = None) -> int:
    """Prints each part's tables. Returns 1 if kubestep failed any deploy, or else 0."""
    parser = _parser()
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more.")
    if min(options.releases) < 1:
        parser.error("--releases must be 1 or more.")
    if options.objects < 0:
        parser.error("--objects must be 0 or more.")
    try:
        chosen = [workloads.config_maps(options.objects)] if options.objects else []
        chosen += map(workloads.from_file, options.manifests)
        archives = (
            _charts(options.charts) if {"blueprint", "charts", "rebuild"} & {*options.only} else []
        )
    except (OSError, KubestepError) as error:
        parser.error(str(error))
    print(f"Medians of {options.rounds} rounds on {os.cpu_count()} cores.\n", flush=True)
    try:
        return int(not _run_parts(options, chosen, archives))
    except (BundleError, DeployError) as error:
        print(error, file=sys.stderr)
        return 1


def _run_parts(
    options: argparse.Namespace, chosen: list[Workload], archives: list[charts.Chart]
) -> bool:
    """Returns False if kubestep failed any of the `chosen` workloads."""
    contenders: list[type[Contender]] = [Kubestep, *(PEERS[name] for name in options.peers)]
    failed = False
    if archives and "blueprint" in options.only and options.charts is None:
        with _set_up() as setup:
            seconds = deploys.compare(_BLUEPRINT, archives, setup, options.rounds)
        print(report.of_blueprint(seconds), flush=True)
    if "cold" in options.only:
        print(_cold(options.rounds), flush=True)
    if archives and "charts" in options.only:
        print(report.of_charts(charts.compare(archives, options.rounds)), flush=True)
    if archives and "rebuild" in options.only:
        print(rebuild.compare(archives, options.rounds), flush=True)
    for workload in chosen if "objects" in options.only else ():
        failed |= not _compare(workload, contenders, options.rounds)
    if "scale" in options.only and options.objects:
        print(_scale(options.objects), flush=True)
    if "largest" in options.only:
        with Sandbox() as sandbox:
            print(report.of_memory(largest.measure_restore(sandbox)), flush=True)
    if "drift" in options.only:
        with (
            _set_up() as setup,
            Sandbox() as sandbox,
            sandbox.lambdas.from_bundle(setup.python, setup.bundle),
        ):
            print(report.of_rounds(drift_round.measure_rounds(sandbox, options.releases)))
    return not failed


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m scripts.bench", description=__doc__)
    parser.add_argument("manifests", nargs="*", type=Path, help="real manifests to time as well")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    parser.add_argument(
        "--charts", nargs="+", type=Path, help="archives or folders; default: ../shared/charts"
    )
    parser.add_argument("--objects", type=int, default=1000, help="ConfigMaps; 0 for none")
    parser.add_argument(
        "--releases", nargs="+", type=int, default=[25, 250], help="in a drift round"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    return parser


def _charts(given: list[Path] | None) -> list[charts.Chart]:
    beside = app_root().parent / "shared" / "charts"
    if given is None and not beside.is_dir():
        print(f"No chart is timed, since there is no {beside}. Use --charts.", file=sys.stderr)
        return []
    return [chart for path in given or [beside] for chart in charts.charts_at(path)]


@contextmanager
def _set_up() -> Iterator[Setup]:
    with tempfile.TemporaryDirectory(prefix="kubestep-cold-") as folder:
        yield Setup.within(Path(folder))


def _cold(rounds: int) -> str:
    with _set_up() as setup:
        loads = [load_once(setup) for _ in range(rounds)]
        return report.of_cold(loads, deploy_rounds(setup, rounds))


def _compare(workload: Workload, contenders: list[type[Contender]], rounds: int) -> bool:
    """Prints the workload's tables. Returns False if kubestep failed it."""
    results: dict[str, list[dict[str, Sample]]] = defaultdict(list)
    failures: dict[str, str] = {}
    for number in range(rounds):
        # A new cluster for each round, and a new first contender, since the cluster fills up.
        turn = number % len(contenders)
        with Sandbox() as sandbox:
            measure(sandbox, Kubestep, workloads.config_maps(20))
            for kind in contenders[turn:] + contenders[:turn]:
                if kind.title in failures or (kind is _MEASURED_ONCE and number > 0):
                    continue
                print(f"{workload.name}: round {number + 1}, {kind.title}", file=sys.stderr)
                try:
                    samples = measure(sandbox, kind, workload)
                    results[kind.title].append(samples)
                except DeployError as error:
                    failures[kind.title] = str(error)
    print(report.of_workload(workload.name, results, failures), flush=True)
    return Kubestep.title not in failures


def _scale(count: int) -> str:
    small, large = workloads.config_maps(count), workloads.config_maps(count * _SCALE)
    with Sandbox() as sandbox:
        measure(sandbox, Kubestep, workloads.config_maps(20))
        samples = [measure(sandbox, Kubestep, workload) for workload in (small, large)]
    return report.of_scale(large.name, small.name, *samples)


if __name__ == "__main__":
    sys.exit(main())
