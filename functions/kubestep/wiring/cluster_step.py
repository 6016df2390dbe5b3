"""The collaborators of a step that reaches the cluster. The other steps need not load them."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

from kubestep.engine.decide.observer import Observer
from kubestep.engine.decide.other_releases import OtherReleases
from kubestep.engine.decide.pruner import let_go
from kubestep.engine.decide.skips import Skipper
from kubestep.engine.drivers import Drivers
from kubestep.engine.harness.batches import Batches, T
from kubestep.engine.harness.driver_context import DriverContext
from kubestep.engine.harness.records import Records
from kubestep.engine.harness.run import Run
from kubestep.engine.verify.pod_logs import LogKeeper
from kubestep.model.objects.identity import ADDON_GROUP, Object
from kubestep.model.objects.kinds import PATCH_GROUP
from kubestep.run.driver import Context, Driver
from kubestep.run.plan import Removal, ScheduleFile
from kubestep.run.pointer import Pointer
from kubestep.store.bucket import RunKeys, Store
from kubestep.wiring import kinds
from kubestep.wiring.step import Step

if TYPE_CHECKING:
    from kubestep.engine.decide.decider import Decider


class ClusterStep(Step):
    """A step with drivers, and all that decides about objects."""

    def __init__(self, store: Store, run: Run) -> None:
        super().__init__(store, run)
        self.driver_context = DriverContext(store, run, self.lease, self.scrubber)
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


class ScheduledStep(ClusterStep):
    """A step that carries out a part of what Order has arranged."""

    def __init__(self, store: Store, run: Run, file: ScheduleFile) -> None:
        super().__init__(store, run)
        self.schedule = file.schedule
        self.driver_context.served.add(file.kinds)

    @classmethod
    def load(cls, store: Store, pointer: Pointer, invoked_at: float) -> Self:
        """Reads the schedule with the run's spec, and returns the collaborators."""
        file = store.read(RunKeys(pointer.run).schedule(pointer.plan), ScheduleFile)
        return cls(store, Run(pointer, file.spec, invoked_at), file)


def _addon_driver(context: Context) -> Driver:
    # Slow to load, and most releases have no add-on.
    from kubestep.features.addons.driver import AddonDriver

    return AddonDriver(context)


def _patch_driver(context: Context, run: Run, records: Records, others: OtherReleases) -> Driver:
    from kubestep.features.aws_cdk.patch_driver import PatchDriver

    return PatchDriver(context, run, records, others)
