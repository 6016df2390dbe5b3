"""Says which step comes next on the way through a schedule.

Most releases have nothing to wait for or to prune, and each step that runs is a cold start.
"""

import time
from dataclasses import replace

from kubestep.engine.harness.run import Run
from kubestep.run.plan import Schedule
from kubestep.run.pointer import Pointer


def after_order(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to the first step that has work."""
    return _into(run, schedule)


def after_writes(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to Verify, if the wave has anything to wait for or to read."""
    wave, *later = schedule.waves[run.pointer.wave :]
    if wave.checks or (run.leg.settings.outputs and not later):
        return run.pointer.then("Verify")
    return after_checks(run, schedule)


def after_checks(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to the next wave, or after the last to what is left."""
    if (wave := run.pointer.wave + 1) < len(schedule.waves):
        pointer = run.pointer.model_copy(update={"wave": wave, "wave_began_at": time.time()})
        return _into(replace(run, pointer=pointer), schedule)
    if schedule.removals or schedule.expiring:
        return run.pointer.then("Prune")
    return after_removals(run, schedule)


def after_removals(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to a chart's last phase, or to Finish."""
    if schedule.last_phase:
        return run.pointer.then("Hook", wave=len(schedule.waves))
    return run.pointer.then("Finish")


def _into(run: Run, schedule: Schedule) -> Pointer:
    first = schedule.first_step_of(run.pointer.wave)
    if first == "Apply" and not schedule.waves[run.pointer.wave].layers:
        return after_writes(run, schedule)
    return run.pointer.then(first)
