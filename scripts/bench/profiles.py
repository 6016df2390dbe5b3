"""Says what a deploy's time went on, from the notes of `profiled_workers`.

Calls to helm and AWS count by the clock. The functions' own work counts by processor time, even
where it overlaps a wait, so a floor that leaves it out errs on the low side.
"""

import json
import socket
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from kubestep_tools.app import app_root
from kubestep_tools.sandbox.aws.lambdas import workers
from kubestep_tools.sandbox.host.children import start_module

CLUSTER, HELM, AWS, FORMATS, LOGIC = KINDS = ("Cluster", "helm", "AWS", "Formats", "Logic")
LOG_VARIABLE = "KUBESTEP_PROFILE_LOG"


class Span(NamedTuple):
    """One call of a function's."""

    kind: str
    start: float
    end: float
    cpu_seconds: float


class Invocation(NamedTuple):
    """One invocation of a function, with its calls."""

    start: float
    end: float
    cpu_seconds: float
    spans: list[Span]


@contextmanager
def profiling() -> Iterator[Path]:
    """Profiles the functions of each sandbox that is started within the block. Yields the log."""
    with tempfile.NamedTemporaryFile(prefix="kubestep-profile-") as log:

        def start(_: str, channel: socket.socket, given: dict[str, str], output: Path) -> object:
            environment = given | {LOG_VARIABLE: log.name, "PYTHONPATH": str(app_root())}
            return start_module("scripts.bench.profiled_workers", channel, environment, output)

        with patch.object(workers, "start_module", start):
            yield Path(log.name)


def invocations_in(log: Path, start: float, end: float) -> list[Invocation]:
    """Returns the invocations that began within this time."""
    rows = (json.loads(line) for line in log.read_text().splitlines())
    return [
        Invocation(began, ended, cpu_seconds, [Span(*span) for span in spans])
        for began, ended, cpu_seconds, spans in rows
        if start <= began <= end
    ]


def profile_of(invocations: Sequence[Invocation], seconds: float) -> dict[str, float]:
    """Returns a deploy's seconds by kind. What is left over was spent waiting for the cluster."""
    spans = [span for invocation in invocations for span in invocation.spans]
    in_step_functions = max(0.0, seconds - _covered(invocations))
    known = {
        HELM: _covered(span for span in spans if span.kind == HELM),
        AWS: _covered(span for span in spans if span.kind == AWS) + in_step_functions,
        FORMATS: sum(span.cpu_seconds for span in spans if span.kind == FORMATS),
        LOGIC: sum(it.cpu_seconds for it in invocations) - sum(it.cpu_seconds for it in spans),
    }
    return {CLUSTER: seconds - sum(known.values()), **known}


def _covered(periods: Iterable[Span | Invocation]) -> float:
    """Returns the seconds in which at least one of them was under way."""
    total = reached = 0.0
    for start, end in sorted((period.start, period.end) for period in periods):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total
