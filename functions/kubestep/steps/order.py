"""The Order step arranges Diff's decisions into waves, and records the run's intent.

The intent lists every object that the run may write, and is stored before the first write. So
whatever happens next, a restore or a later run knows what to clear up.
"""

import json

from kubestep.engine import route, scheduler
from kubestep.engine.harness.records import Records
from kubestep.engine.harness.run import Run
from kubestep.features.charts.hooks.placement import due_on, stored_hooks, with_phases
from kubestep.features.gates import placement as gates
from kubestep.model.errors import KubestepError
from kubestep.model.foreign_values import ForeignValues
from kubestep.run.plan import Decision, Decisions, Removal, ScheduleFile
from kubestep.run.pointer import Pointer
from kubestep.store.head import Head, Unfinished
from kubestep.store.record import Record, Target
from kubestep.wiring.step import Step, step


@step("Order", Step, reads=lambda keys, at: keys.all_decisions(at.plan, at.parts), waits=False)
def handler(this: Step) -> Pointer:
    """Stores the schedule and the intent, or for a plan reports what they would be."""
    run, reporter, unfinished = this.run, this.reporter, this.records.head.unfinished
    keys = run.keys.all_decisions(run.pointer.plan, run.pointer.parts)
    parts = [this.store.read(key, Decisions) for key in keys]
    decisions, target = scheduler.settled(_decisions(this, parts), run.leg), parts[-1].target
    order = scheduler.order_of(decisions, run.leg)
    hooks = stored_hooks(this.store, run, target)
    due, tests = due_on(run.leg, decisions, hooks), gates.tests_due(run.leg, hooks)
    if run.pointer.plan == 0:
        reporter.report.warnings = list(map(this.scrubber.scrub, target.warnings))
    if run.spec.action == "plan":
        reporter.report.graph = [wave.layers for wave in order]
        reporter.report.hooks = {at: [h.identity for h in it] for at, it in (due | tests).items()}
        for result in scheduler.forecast(decisions):
            reporter.note(result)
        return run.pointer.then("Finish")

    for decision in decisions:
        if decision.change and not decision.change.is_write and decision.change.effect != "deleted":
            reporter.note(scheduler.foreseen(decision.change))
    if reporter.has_failures:
        reporter.report.results = [r for r in reporter.report.results if r.effect == "failed"]
        return run.pointer.failed()

    _note_moves(this, decisions)
    schedule = scheduler.schedule_of(decisions, order, run.leg)
    schedule = with_phases(schedule, decisions, run.leg, due)
    schedule = gates.with_tests(schedule, decisions, run.leg, tests)
    schedule = gates.with_bake(schedule, run, this.store, is_resumed=unfinished is not None)
    if run.spec.torn_down_root and run.pointer.plan == 0:
        from kubestep.features.teardown import wait as teardown

        schedule = teardown.with_wait(schedule, decisions, run.spec, this.store, this.records)
    key = run.intent_key
    # Once the head points at the intent, other releases may be reading it.
    if unfinished is None or unfinished.key != key:
        intent = _intent(run, this.records, target, decisions)
        file = ScheduleFile(schedule=schedule, spec=run.spec, kinds=target.kinds)
        this.store.write_all({key: intent, run.keys.schedule(run.pointer.plan): file})
        this.others.introduce(_joined(run, decisions))
        if schedule.has_writes or schedule.expiring or unfinished:
            this.store.change_head(run.spec.release, lambda head: _intend(run, head, key))
    return route.after_order(run, schedule)


def _decisions(this: Step, parts: list[Decisions]) -> list[Decision]:
    found = {decision.entry.identity: decision for part in parts for decision in part.items}
    # However Diff's view shifted between its invocations, nothing known may drop out of the intent.
    for identity, entry in this.records.unfinished.by_identity().items():
        if identity not in found:
            leaving = entry.model_copy(update={"leaving": True})
            removal = Removal(identity=identity, effect="deleted")
            found[identity] = Decision(entry=leaving, removal=removal)
    return list(found.values())


def _note_moves(this: Step, decisions: list[Decision]) -> None:
    """Only an update that would delete something has to read its stack's template."""
    doomed = [d.removal for d in decisions if d.removal and d.removal.effect == "deleted"]
    if doomed and this.run.spec.is_stack_update and this.run.pointer.leg == "forward":
        from kubestep.features.moves.receivers import name_receivers

        this.reporter.report.warnings += name_receivers(doomed, this.run.spec)


def _intent(run: Run, records: Records, target: Target, decisions: list[Decision]) -> Record:
    secrets = {*target.secrets, *records.unfinished.secrets}
    if any(d.change and d.change.falls_short for d in decisions):
        # An object keeps the undone revision's values.
        secrets.update(records.base.secrets)
    found = [
        *records.unfinished.foreign_values,
        *filter(None, (d.foreign_values for d in decisions)),
    ]
    _check_size(decisions, found)
    return Record(
        settings=run.leg.settings,
        entries=[decision.entry for decision in decisions],
        secrets=sorted(secrets),
        lacks_references=target.lacks_references,
        chart_values=target.chart_values,
        journal=[*records.unfinished.journal, *(line for d in decisions for line in d.journal)],
        foreign_values=found,
    )


def _check_size(decisions: list[Decision], found: list[ForeignValues]) -> None:
    """The values that an undo would put back count towards the limit of a manifest."""
    if not any(decision.foreign_values for decision in decisions):
        return
    # Its package loads the YAML reader, which is slow.
    from kubestep.inputs.manifest.limits import MAX_MANIFEST_BYTES

    objects = [
        *(d.entry.object for d in decisions if not d.entry.leaving),
        *(f.object for f in found),
    ]
    if sum(len(json.dumps(obj)) for obj in objects) > MAX_MANIFEST_BYTES:
        largest = max(found, key=lambda each: len(json.dumps(each.object)))
        raise KubestepError(
            "The manifest and the data that an undo would have to put back pass the limit of "
            f"{MAX_MANIFEST_BYTES >> 20} MiB. Prune or replace fewer objects at once, such as "
            f"{largest.identity}."
        )


def _joined(run: Run, decisions: list[Decision]) -> set[str]:
    """Returns the other claimants of the objects that the run is about to write."""
    written = (d.entry for d in decisions if d.change and d.change.is_write)
    return {other for it in written if not it.leaving for other in it.owners} - {run.release}


def _intend(run: Run, head: Head, key: str) -> None:
    head.check_lock(run.pointer.run, run.pointer.leg)
    settings = run.leg.settings.model_copy(update={"role_arn": run.spec.role_arn})
    if run.pointer.leg == "back" and head.unfinished and not head.committed:
        settings = head.unfinished.settings
    head.unfinished = Unfinished(
        run=run.pointer.run, key=key, stack_id=run.spec.stack_id, settings=settings
    )
