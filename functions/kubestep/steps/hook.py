"""The Hook step does a chart's work between waves. A release with no chart skips it.

That work is the hooks of one event, or a change to Helm's own record of the release. Neither
is part of the revision.
"""

from typing import NamedTuple

from kubestep.engine import route
from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.helm_records import identity_of
from kubestep.features.charts.hooks.runner import HookRunner
from kubestep.features.charts.record_writer import RecordWriter
from kubestep.features.charts.takeover import change_record
from kubestep.model.objects.identity import Identity
from kubestep.model.secrets.redaction import secret_values
from kubestep.run.phases import RecordChange
from kubestep.run.pointer import Pointer
from kubestep.wiring.cluster_step import ScheduledStep
from kubestep.wiring.step import intent, step


class _Record(NamedTuple):
    change: RecordChange

    @property
    def identity(self) -> Identity:
        """The name under which a failure is reported."""
        return identity_of(self.change.chart)


_Work = HookRunner | _Record | RecordWriter


@step("Hook", ScheduledStep, reads=intent)
def handler(this: ScheduledStep) -> Pointer:
    """Carries out one phase, and goes on to the next wave, or to Finish after the last."""
    run, schedule, driver = this.run, this.schedule, ChartDriver(this.driver_context)
    is_last = run.pointer.wave == len(schedule.waves)
    phase = schedule.last_phase if is_last else schedule.waves[run.pointer.wave].phase
    assert phase is not None
    for hook in phase.hooks:
        this.scrubber.conceal(secret_values(hook.object))
    runner = None
    if phase.hooks:
        runner = HookRunner(
            phase, this.store, run, this.records, driver, this.reporter, this.scrubber
        )
    record = _Record(phase.record) if phase.record else None
    writer = None
    if phase.writes_record:
        writer = RecordWriter(this.store, run, this.records, driver, this.reporter)
    layers: list[list[_Work]] = [[item] for item in (runner, record, writer) if item]

    def attempt(item: _Work) -> None:
        if isinstance(item, _Record):
            change_record(item.change, run, driver)
        else:
            item.attempt()

    if unfinished := this.work(layers, attempt):
        return unfinished
    if runner and phase.may_change_the_plan and runner.state.plan == run.pointer.plan:
        return run.pointer.replanned()
    return run.pointer.then("Finish") if is_last else route.after_writes(run, schedule)
