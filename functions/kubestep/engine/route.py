"""Says which step comes next on the way through a schedule.

Most releases have nothing to wait for or to prune, and each step that runs is a cold start.
"""

import time

from kubestep.engine.harness.run import Run
from kubestep.run.plan import Schedule
from kubestep.run.pointer import Pointer


def after_order(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to the first step that has work."""
    first = schedule.first_step_of(0)
    if first == "Apply" and not schedule.waves[0].layers:
        return after_writes(run, schedule)
    return run.pointer.then(first)


def after_writes(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to Verify, unless this is the last wave and nothing is to be read."""
    *earlier, last = schedule.waves
    if run.pointer.wave < len(earlier) or last.checks or run.leg.settings.outputs:
        return run.pointer.then("Verify")
    return after_checks(run, schedule)


def after_checks(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to the next wave, or after the last to what is left."""
    if (wave := run.pointer.wave + 1) < len(schedule.waves):
        return run.pointer.then(schedule.first_step_of(wave), wave=wave, wave_began_at=time.time())
    if schedule.removals or schedule.expiring:
        return run.pointer.then("Prune")
    return after_removals(run, schedule)


def after_removals(run: Run, schedule: Schedule) -> Pointer:
    """Returns the pointer to a chart's last phase, or to Finish."""
    if schedule.last_phase:
        return run.pointer.then("Hook", wave=len(schedule.waves))
    return run.pointer.then("Finish")
