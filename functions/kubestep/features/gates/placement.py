"""Places a deploy's gates at the end of its schedule.

Each gate is one more wave, so the core needs to know nothing of them. Only a leg that goes forward
to a new declaration has any: nothing may stand in the way of an undo.
"""

from collections.abc import Sequence

from kubestep.engine.harness.run import Run
from kubestep.run.hooks import TEST, Hook, hooks_at
from kubestep.run.phases import Phase
from kubestep.run.plan import Decision, Schedule, Wave
from kubestep.run.spec import Leg
from kubestep.store.bucket import Store


def tests_due(leg: Leg, hooks: Sequence[Hook]) -> dict[str, list[Hook]]:
    """Returns the tests to run, by event. A leg that installs or upgrades nothing has no hooks."""
    is_wanted = leg.rights.direction == "forward" and leg.settings.run_tests
    return {TEST: tests} if is_wanted and (tests := hooks_at(TEST, hooks)) else {}


def with_tests(
    schedule: Schedule, decisions: Sequence[Decision], leg: Leg, due: dict[str, list[Hook]]
) -> Schedule:
    """Returns the schedule with the tests that are due, for which everything has to be ready."""
    waves = [Wave(phase=Phase(event=event, hooks=hooks)) for event, hooks in due.items()]
    if waves and not leg.settings.wait:
        changes = (each.change for each in decisions if each.change)
        waves.insert(0, Wave(checks=[it.check for it in changes if it.check and not it.stand_in]))
    return schedule.model_copy(update={"waves": schedule.waves + waves})


def with_bake(schedule: Schedule, run: Run, store: Store, *, is_resumed: bool) -> Schedule:
    """Returns the schedule with its bake. What a run resumes has passed no bake either."""
    if not (has_alarms(run.leg) and (schedule.has_writes or is_resumed)):
        return schedule
    from kubestep.features.gates.bake import note_first_write

    note_first_write(store, run)
    # Whatever was ready before the bake has to be ready after it too.
    checks = {it.identity: it for wave in schedule.waves for it in wave.checks if not it.reference}
    bake = Wave(step="Bake", checks=list(checks.values()))
    return schedule.model_copy(update={"waves": [*schedule.waves, bake]})


def has_alarms(leg: Leg) -> bool:
    """True if the leg is to watch any."""
    return leg.rights.direction == "forward" and bool(leg.settings.alarms)
