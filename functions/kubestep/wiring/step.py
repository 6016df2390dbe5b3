"""The `@step` decorator, which puts a step's collaborators together and guards its work.

It checks the lock and the deadline first, and turns every error into the next state. Only the
handlers see a `Step`: they pass each part to what uses it.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine.decide.observer import Observer
from kubestep.engine.decide.other_releases import OtherReleases
from kubestep.engine.decide.pruner import let_go
from kubestep.engine.decide.skips import Skipper
from kubestep.engine.drivers import Drivers
from kubestep.engine.harness.batches import Batches, T, pausing
from kubestep.engine.harness.driver_context import DriverContext
from kubestep.engine.harness.invocation import Invocation
from kubestep.engine.harness.records import Records
from kubestep.engine.harness.reporter import Reporter
from kubestep.engine.harness.run import Run
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.engine.harness.telemetry import Handler, logger, observed
from kubestep.engine.verify.pod_logs import LogKeeper
from kubestep.model.errors import KubestepError, StalePlanError, SupersededError, TransientError
from kubestep.model.objects.identity import ADDON_GROUP, Object
from kubestep.model.objects.kinds import PATCH_GROUP
from kubestep.run import summaries
from kubestep.run.driver import Context, Driver
from kubestep.run.plan import Removal
from kubestep.run.pointer import Pointer, StepName
from kubestep.run.spec import RunSpec
from kubestep.store.bucket import RunKeys, Store, open_store
from kubestep.wiring import kinds

if TYPE_CHECKING:
    from kubestep.engine.decide.decider import Decider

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
        self.driver_context = DriverContext(store, run, self.lease, self.scrubber)
        self.others = OtherReleases(store, run, self.records)
        by_group = {
            ADDON_GROUP: partial(_addon_driver, self.driver_context),
            PATCH_GROUP: partial(
                _patch_driver, self.driver_context, run, self.records, self.others
            ),
        }
        self.drivers = Drivers(self.driver_context, by_group)
        self.observer = Observer(run, self.records, self.others, self.drivers)
        self.planner = kinds.planner_for(run, self.observer, self.drivers, self.scrubber)
        self.skipper = Skipper(run, self.observer, self.reporter)
        self.log_keeper = LogKeeper(store, run, self.scrubber, self.drivers.of)

    def work(
        self,
        layers: Sequence[Sequence[T]],
        attempt: Callable[[T], None],
        *,
        awaits_readiness: bool = False,
        may_carry_on: bool = True,
    ) -> Pointer | None:
        """Attempts every item. Returns None when all are done, or else where to go from here."""
        return Batches(
            self.run,
            self.reporter,
            self.scrubber,
            layers,
            attempt,
            before_retry=self._before_retry,
            awaits_readiness=awaits_readiness,
            may_carry_on=may_carry_on,
        ).work()

    def decider(self, written_first: Callable[[], Iterable[Object]]) -> "Decider":
        """Returns what decides about the leg's objects."""
        from kubestep.engine.decide.decider import Collaborators

        own = self.run, self.records, self.drivers, self.observer, self.planner, self.scrubber
        return kinds.decider_for(self.store, Collaborators(*own, written_first))

    def let_go(self, removal: Removal) -> None:
        """Carries out one removal, and reports it."""
        with self.skipper.unless_owed(removal.identity):
            driver, siblings = self.drivers.of(removal.identity), self.records.staying()
            if result := let_go(removal, siblings, self.observer, self.planner, driver):
                self.reporter.note(result)

    def _before_retry(self) -> None:
        self.lease.confirm()
        self.drivers.refresh()


def _addon_driver(context: Context) -> Driver:
    # Slow to load, and most releases have no add-on.
    from kubestep.features.addons.driver import AddonDriver

    return AddonDriver(context)


def _patch_driver(context: Context, run: Run, records: Records, others: OtherReleases) -> Driver:
    from kubestep.features.aws_cdk.patch_driver import PatchDriver

    return PatchDriver(context, run, records, others)


def step(name: StepName, *, waits: bool = True) -> Callable[[Callable[[Step], Pointer]], Handler]:
    """Makes a Lambda handler of a step.

    A step that `waits` has a Wait state. The others leave retrying to the state machine.
    """

    def decorate(work: Callable[[Step], Pointer]) -> Handler:
        @observed(name)
        def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
            invocation = Invocation.of(event)
            pointer = invocation.pointer().resumed(time.time())
            try:
                with nullcontext() if waits else invocation.waiting_out():
                    pointer = _carry_out(pointer, work)
            except TransientError as error:
                if not waits:
                    raise
                pointer = _after_trouble(pointer, error)
            logger.info("Next", next=pointer.next, waiting_for=pointer.progress.waiting_for)
            return pointer.handed_over(time.time())

        return handler

    return decorate


def _carry_out(pointer: Pointer, work: Callable[[Step], Pointer]) -> Pointer:
    store = open_store()
    try:
        this = Step(store, Run(pointer, store.read(RunKeys(pointer.run).spec, RunSpec)))
    except KubestepError as error:
        return pointer.failed(str(error))
    return this.reporter.hand_over(_guarded(this, work))


def _guarded(this: Step, work: Callable[[Step], Pointer]) -> Pointer:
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
    return pausing(pointer, progress, pointer.deadline)
