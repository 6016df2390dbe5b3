"""The DeleteImmutable step deletes the objects of a wave that can only change by being made anew.

It waits until each is gone, so that Apply can create its successor. In an undo it first removes
the admission objects that would veto going back.
"""

from kubestep.engine.decide.pruner import await_removal
from kubestep.model.errors import StalePlanError
from kubestep.model.objects.annotations import replace_mode
from kubestep.model.objects.identity import Object
from kubestep.model.objects.ownership import is_terminating, uid_of, version_of
from kubestep.ownership.guards import has_volumes, keeps_its_pods
from kubestep.run.plan import Change, Removal, Result
from kubestep.run.pointer import Pointer
from kubestep.store.record import Entry
from kubestep.wiring.cluster_step import ScheduledStep
from kubestep.wiring.step import intent, step


@step("DeleteImmutable", ScheduledStep, reads=intent)
def handler(this: ScheduledStep) -> Pointer:
    """Deletes what the wave replaces, and goes on to Apply."""
    schedule, wave = this.schedule, this.run.pointer.wave
    early = schedule.early_removals if wave == 0 else []
    layers: list[list[Change | Removal]] = [[*early], [*schedule.waves[wave].replacements]]

    def attempt(item: Change | Removal) -> None:
        if isinstance(item, Removal):
            this.let_go(item)
        else:
            with this.skipper.unless_owed(item.identity):
                _delete(this, item)

    return this.work(layers, attempt) or this.run.pointer.then("Apply")


def _delete(this: ScheduledStep, change: Change) -> None:
    entry = change.stand_in or this.records.intended()[change.identity]
    live = this.observer.read(entry)
    if live is not None and uid_of(live) == change.uid and not is_terminating(live):
        if version_of(live) != change.version:
            _confirm(this, change, entry, live)
        driver = this.drivers.of(change.identity)
        is_forced = replace_mode(entry.object) == "force"
        may_lose_data = is_forced and not this.run.leg.rights.undoes and not change.stand_in
        if has_volumes(live) and not (may_lose_data or keeps_its_pods(entry.object, live)):
            driver.delete_without_volumes(live)
        else:
            driver.delete(live, entry.object)
        live = this.observer.read(entry)
    await_removal(live, change.uid)
    if change.effect == "deleted":
        this.reporter.note(Result(identity=change.identity, effect="deleted", reason=change.reason))


def _confirm(this: ScheduledStep, change: Change, planned: Entry, live: Object) -> None:
    """It changed after Diff. The claims that its successor is to carry must still be these."""
    facts, release = this.observer.facts(planned, live), this.run.release
    is_as_planned = set(facts.standing.others(release)) == set(planned.ownership.others(release))
    if is_as_planned and change.effect == "replaced" and not change.stand_in:
        again = this.planner.decide(facts, this.records.staying()).change
        is_as_planned = again is not None and again.effect == "replaced"
    if not is_as_planned:
        raise StalePlanError(f"{change.identity} changed before it could be replaced.")
