"""The `@step` decorator, which puts a step's collaborators together and guards its work.

It checks the lock and the deadline first, and turns every error into the next state. Only the
handlers see a `Step`: they pass each part to what uses it.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import Any, Self, TypeVar

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine.decide.other_releases import OtherReleases
from kubestep.engine.harness.invocation import Invocation
from kubestep.engine.harness.records import Records
from kubestep.engine.harness.reporter import Reporter
from kubestep.engine.harness.run import Run
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.engine.harness.telemetry import Handler, logger, observed
from kubestep.model.errors import KubestepError, StalePlanError, SupersededError, TransientError
from kubestep.run import summaries
from kubestep.run.pointer import Pointer, StepName
from kubestep.run.spec import RunSpec
from kubestep.store.bucket import RunKeys, Store, head_key, open_store
from kubestep.store.names import Release
from kubestep.wiring import kinds

# Each new plan has to be caused by a change from outside, so this many mean a fight.
_MOST_PLANS = 12
# A step that wakes at its deadline gets one last look, so that it can say what it was waiting for.
_LAST_LOOK_SECONDS = 20


class Step:
    """The collaborators of one invocation. Making them reads nothing."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run
        self.lease = kinds.lease_for(store, run)
        self.records = Records(store, run, self.lease)
        self.scrubber = Scrubber(self.records)
        self.reporter = Reporter(store, run, self.scrubber)
        self.others = OtherReleases(store, run, self.records)

    @classmethod
    def load(cls, store: Store, pointer: Pointer, invoked_at: float) -> Self:
        """Reads the run's spec, and returns the collaborators."""
        spec = store.read(RunKeys(pointer.run).spec, RunSpec)
        return cls(store, Run(pointer, spec, invoked_at))


S = TypeVar("S", bound=Step)
Reads = Callable[[RunKeys, Pointer], Iterable[str]]


def intent(keys: RunKeys, pointer: Pointer) -> list[str]:
    """Returns the key of what a step that writes to the cluster always reads."""
    return [keys.intent(pointer.plan)]


def step(
    name: StepName, kind: type[S], *, reads: Reads = lambda *_: (), waits: bool = True
) -> Callable[[Callable[[S], Pointer]], Handler]:
    """Makes a Lambda handler of a step, which is given this `kind` of collaborators.

    The files that it always `reads` are fetched with the spec and the head. A step that `waits` has
    a Wait state. The others leave retrying to the state machine.
    """

    def decorate(work: Callable[[S], Pointer]) -> Handler:
        @observed(name)
        def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
            invocation = Invocation.of(event)
            pointer = invocation.pointer().resumed(time.time())
            try:
                with nullcontext() if waits else invocation.waiting_out():
                    pointer = _carry_out(pointer, kind, reads, work)
            except TransientError as error:
                if not waits:
                    raise
                pointer = _after_trouble(pointer, error)
            logger.info("Next", next=pointer.next, waiting_for=pointer.progress.waiting_for)
            return pointer.handed_over(time.time())

        return handler

    return decorate


def _carry_out(
    pointer: Pointer, kind: type[S], reads: Reads, work: Callable[[S], Pointer]
) -> Pointer:
    store, keys, invoked_at = open_store(), RunKeys(pointer.run), time.time()
    store.prefetch(head_key(Release(pointer.cluster, pointer.release)), *reads(keys, pointer))
    try:
        this = kind.load(store, pointer, invoked_at)
    except KubestepError as error:
        return pointer.failed(str(error))
    return this.reporter.hand_over(_guarded(this, work))


def _guarded(this: S, work: Callable[[S], Pointer]) -> Pointer:
    run, pointer, now = this.run, this.run.pointer, time.time()
    try:
        this.lease.confirm()
        is_late = not run.leg.rights.carries_on and now > pointer.deadline + _LAST_LOOK_SECONDS
        if is_late or now > run.spec.stop_at:
            return pointer.failed(f"Time ran out in {pointer.next}. {pointer.progress.waiting_for}")
        return work(this)
    except SupersededError as error:
        # The run that took over is waiting to hear that this one has stopped writing.
        this.store.change_head(run.spec.release, lambda head: head.draining.pop(pointer.run, None))
        return pointer.failed(str(error), then="Finish")
    except StalePlanError as error:
        if pointer.plan < _MOST_PLANS * (2 if pointer.leg == "back" else 1):
            logger.info("Planning again", because=str(error))
            return pointer.replanned()
        return pointer.failed(f"{error} Something else keeps changing it.")
    except KubestepError as error:
        return pointer.failed(_scrubbed(this.scrubber, error))


def _scrubbed(scrubber: Scrubber, error: KubestepError) -> str:
    """Without the records that say what is secret, only their own fault can be told."""
    try:
        return scrubber.scrub(str(error))
    except KubestepError as unreadable:
        return str(unreadable)


def _after_trouble(pointer: Pointer, error: TransientError) -> Pointer:
    """The step as a whole could not go on, so it will start again from where it was."""
    now = time.time()
    since = pointer.progress.waiting_since or now
    reason = summaries.shortened(str(error), 600)
    if now >= min(pointer.deadline, since + (error.patience or float("inf"))):
        return pointer.failed(reason)
    progress = pointer.progress.model_copy(update={"waiting_since": since, "waiting_for": reason})
    return pointer.paused(progress, now, pointer.deadline)
