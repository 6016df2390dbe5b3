"""Turns the benchmark's samples into Markdown tables.

The figures are medians, since a single round on a busy machine can be far off.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from statistics import geometric_mean, mean, median

from scripts.bench.blueprint.deploys import AWS_CDK, REQUESTS, Case
from scripts.bench.charts import INSTALL, UPGRADE, Results
from scripts.bench.cold_deploys import CDK, KUBESTEP, WARM, Deploy
from scripts.bench.cold_loads import STEPS, Loading
from scripts.bench.contenders import Helm, Kubestep, ServerSideApply
from scripts.bench.drift_round import Usage
from scripts.bench.measurements import Sample
from scripts.bench.profiles import KINDS, LOGIC
from scripts.bench.workloads import SCENARIOS

Rounds = Sequence[Mapping[str, Sample]]

_CHART_MEANS: dict[str, Callable[[Sample], float]] = {
    "Geometric mean of the ratios": attrgetter("seconds"),
    "The floor: without Logic": lambda it: it.seconds - it.profile[LOGIC],
    "Without Diff, which Helm does not have": lambda it: it.seconds - it.step_seconds["Diff"],
}
_COUNTS = {
    "API requests": "requests",
    "of which writes": "writes",
    "state transitions": "transitions",
    "history events": "history_events",
}


def of_cold(loads: list[Loading], deploys: dict[tuple[str, str], list[Deploy]]) -> str:
    """Returns the tables of cold functions. `deploys` are by contender and request type."""
    unit = median(sum(each.boto3) for each in loads)

    def row(title: str, rounds: Iterable[Sequence[float]]) -> list[str]:
        listed = list(rounds)
        total = median(map(sum, listed))
        steps = (f"{median(step):.2f}" for step in zip(*listed, strict=True))
        return [title, *steps, f"{total:.2f}", f"{total / unit:.2f}"]

    def spent(contender: str) -> list[list[float]]:
        updates = deploys[contender, "Update"]
        return [[update.cpu_seconds.get(step, 0) for step in STEPS] for update in updates]

    def seconds(contender: str, request: str) -> float:
        return median(each.seconds for each in deploys[contender, request])

    def timed(contender: str, request: str) -> str:
        taken = seconds(contender, request)
        return f"{taken:.2f} ({taken / seconds(CDK, request):.2f})"

    loading = [
        row("import boto3, and an S3 client", (each.boto3 for each in loads)),
        row("the floor: the libraries, and an S3 client", (each.libraries for each in loads)),
        row("loading the handler", (each.handlers for each in loads)),
        row("loading, and an update of 5 objects", spent(KUBESTEP)),
        row("that update when warm", spent(WARM)),
    ]
    deploying = [
        *([it, timed(it, "Create"), timed(it, "Update")] for it in (KUBESTEP, CDK)),
        [WARM, "", timed(WARM, "Update")],
    ]
    tables = (
        _table("CPU seconds", loading, (*STEPS, "all", "ratio")),
        _table("5 objects, seconds", deploying, ("create", "update")),
    )
    return "\n\n".join(["## Cold functions", *tables]) + "\n"


def of_workload(name: str, results: Mapping[str, Rounds], failures: Mapping[str, str]) -> str:
    """Returns one workload's tables. `results` and `failures` are keyed by contender's title."""
    parts = [f"## {name}", _table("seconds (ratio to kubectl)", _times(results))]
    parts += [f"{title} failed: {reason[:300]}" for title, reason in failures.items()]
    if rounds := results.get(Kubestep.title):
        parts.append(_table("kubestep", _details(rounds)))
    return "\n\n".join(parts) + "\n"


def of_charts(results: Results) -> str:
    """Returns the charts' times beside Helm's, and what kubestep's are spent on."""
    whole = attrgetter("seconds")
    rows = []
    for name, by_title in results.items():
        row = [name]
        for scenario in (INSTALL, UPGRADE):
            ours, helms = _beside_helm(by_title, scenario, whole)
            row += [f"{ours:.2f} ({ours / helms:.2f})", f"{helms:.2f}"]
        rows.append(row)
    for title, figure in _CHART_MEANS.items():
        row = [f"**{title}**"]
        for scenario in (INSTALL, UPGRADE):
            pairs = (_beside_helm(by_title, scenario, figure) for by_title in results.values())
            row += [f"**{geometric_mean(ours / helms for ours, helms in pairs):.2f}**", ""]
        rows.append(row)
    times = _table("seconds (ratio to Helm)", rows, ("Install", "Helm's", "Upgrade", "Helm's"))
    shares = (_table(f"of the {it}", _shares(results, it), KINDS) for it in (INSTALL, UPGRADE))
    return "\n\n".join(["## Charts", times, *shares]) + "\n"


def of_scale(
    name: str, base_name: str, base: Mapping[str, Sample], samples: Mapping[str, Sample]
) -> str:
    """Returns the table of one round of a large workload, beside one of a smaller."""
    rows = [
        ["Seconds", *(f"{samples[it].seconds:.1f}" for it in SCENARIOS)],
        [
            f"Times that of {base_name}",
            *(f"{samples[it].seconds / base[it].seconds:.1f}" for it in SCENARIOS),
        ],
        [
            "The largest step's peak memory, MiB",
            *(str(max(samples[it].step_bytes.values()) >> 20) for it in SCENARIOS),
        ],
    ]
    return f"## {name}\n\n{_table('one round', rows)}\n"


def of_memory(peaks: Mapping[str, tuple[int, int]]) -> str:
    """Returns the table of each function's peak, and the memory that it is deployed with."""
    rows = [
        [label, *(f"{pair[index]:,}" for pair in peaks.values())]
        for index, label in enumerate(("Peak", "Deployed with"))
    ]
    return f"## The largest release, restored\n\n{_table('MiB', rows, list(peaks))}\n"


def of_rounds(usages: Sequence[Usage]) -> str:
    """Returns the table of the drift rounds."""
    figures: dict[str, Callable[[Usage], str]] = {
        "State transitions for each release": lambda it: f"{it.transitions / it.releases:.2f}",
        "$ a month for each release, hourly": lambda it: f"{it.dollars_a_month:.3f}",
        "State transitions": lambda it: f"{it.transitions:,}",
        "GB-seconds of Lambda": lambda it: f"{it.gb_seconds:,.0f}",
        "S3 writes and listings; reads": lambda it: f"{it.writes:,}; {it.reads:,}",
        "Events in the round's history": lambda it: f"{it.history_events:,}",
        "Seconds": lambda it: f"{it.seconds:,.0f}",
        "The largest step's peak memory, MiB": lambda it: str(it.peak_bytes >> 20),
    }
    rows = ([title, *map(figure, usages)] for title, figure in figures.items())
    columns = [f"{it.releases:,}, {it.mended or 'none'} mended" for it in usages]
    return f"## Drift rounds\n\n{_table('Releases', rows, columns)}\n"


def of_blueprint(seconds: Mapping[Case, Sequence[float]]) -> str:
    """Returns the blueprint's times beside those of aws-cdk's handler."""

    def cells(is_warm: bool) -> Iterator[str]:
        for request_type in REQUESTS:
            ours, theirs = (
                median(seconds[Case(contender, is_warm, request_type)])
                for contender in (Kubestep.title, AWS_CDK)
            )
            yield from (f"{ours:.1f} ({ours / theirs:.2f})", f"{theirs:.1f}")

    rows = [["warm", *cells(True)], ["cold", *cells(False)]]
    columns = ("Create", "aws-cdk's", "Update all", "aws-cdk's")
    return f"## A blueprint\n\n{_table('seconds (ratio to aws-cdk)', rows, columns)}\n"


def _beside_helm(
    by_title: Mapping[str, Rounds], scenario: str, figure: Callable[[Sample], float]
) -> tuple[float, float]:
    """Returns the medians of kubestep's figure, and of Helm's whole time."""
    ours = median(figure(samples[scenario]) for samples in by_title[Kubestep.title])
    return ours, median(samples[scenario].seconds for samples in by_title[Helm.title])


def _shares(results: Results, scenario: str) -> Iterator[list[str]]:
    """Each chart counts alike in the mean, as it does in that of the ratios."""
    rows = {}
    for name, by_title in results.items():
        samples = [each[scenario] for each in by_title[Kubestep.title]]
        rows[name] = [median(it.profile[kind] / it.seconds for it in samples) for kind in KINDS]
    rows["mean"] = list(map(mean, zip(*rows.values(), strict=True)))
    return ([name, *(f"{share:.0%}" for share in shares)] for name, shares in rows.items())


def _medians(rounds: Rounds, figure: Callable[[Sample], float]) -> list[float]:
    return [median(figure(samples[scenario]) for samples in rounds) for scenario in SCENARIOS]


def _times(results: Mapping[str, Rounds]) -> Iterator[list[str]]:
    seconds = {title: _medians(rounds, attrgetter("seconds")) for title, rounds in results.items()}
    units = seconds.get(ServerSideApply.title)
    for title, row in seconds.items():
        ratios = [f" ({a / b:.2f})" for a, b in zip(row, units, strict=True)] if units else None
        yield [title, *(f"{s:.2f}{ratios[i] if ratios else ''}" for i, s in enumerate(row))]


def _details(rounds: Rounds) -> Iterator[list[str]]:
    for label, attribute in _COUNTS.items():
        yield [label, *(f"{count:,.0f}" for count in _medians(rounds, attrgetter(attribute)))]
    shares = _medians(rounds, lambda sample: sample.emulator_seconds / sample.seconds)
    yield ["the emulator's share of the time", *(f"{share:.0%}" for share in shares)]
    samples = [sample for each in rounds for sample in each.values()]
    for step in dict.fromkeys(step for sample in samples for step in sample.step_seconds):
        yield _step_row(rounds, step)


def _step_row(rounds: Rounds, step: str) -> list[str]:
    seconds = _medians(rounds, lambda sample: sample.step_seconds.get(step, 0))
    peaks = [max(each[s].step_bytes.get(step, 0) for each in rounds) >> 20 for s in SCENARIOS]
    cells = (f"{s:.2f} s, {mib} MiB" if mib else "" for s, mib in zip(seconds, peaks, strict=True))
    return [step, *cells]


def _table(corner: str, body: Iterable[list[str]], columns: Sequence[str] = SCENARIOS) -> str:
    rows = [[corner, *columns], *body]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)
