"""A step with nothing to do is left out, and no step with work ever is."""

import json

import pytest

from kubestep.engine import route
from kubestep.engine.harness.run import Run
from kubestep.model.objects.identity import Identity
from kubestep.run.modes import Mode
from kubestep.run.phases import Phase
from kubestep.run.plan import Change, Check, Removal, Schedule, Wave
from kubestep.run.pointer import Pointer
from kubestep.run.spec import Leg, RunSpec
from kubestep.store.record import OutputSource, Settings
from kubestep_tools.app import app_root

STATES = json.loads((app_root() / "statemachine/kubestep.asl.json").read_text())["States"]
WEB = Identity("apps", "Deployment", "shop", "web")
WRITES = [[Change(identity=WEB, effect="created")]]
CHECKS = [Check(identity=WEB)]
REMOVALS = [[Removal(identity=WEB, effect="deleted")]]
HOOKS = Phase(event="pre-install")
RECORD = Phase(writes_record=True)
AFTER = {
    "Order": route.after_order,
    "Apply": route.after_writes,
    "Hook": route.after_writes,
    "Verify": route.after_checks,
    "Prune": route.after_removals,
}


def steps_through(schedule, settings):
    """Returns the steps after Order, each of which the shipped machine has to lead to."""
    spec = RunSpec.model_construct(legs={"forward": Leg(mode=Mode.DEPLOY, settings=settings)})
    pointer, steps = Pointer(run="run", next="Order"), []
    while (step := pointer.next) in AFTER and pointer.wave < len(schedule.waves):
        pointer = AFTER[step](Run(pointer, spec), schedule)
        assert pointer.next in [it["StringEquals"] for it in STATES[f"After {step}"]["Choices"]]
        steps.append(pointer.next)
    return " ".join(steps)


@pytest.mark.parametrize(
    ("waves", "more", "steps"),
    [
        ([Wave()], {}, "Finish"),
        ([Wave(layers=WRITES)], {}, "Apply Finish"),
        ([Wave(checks=CHECKS)], {}, "Verify Finish"),
        ([Wave(layers=WRITES, checks=CHECKS)], {}, "Apply Verify Finish"),
        ([Wave(checks=CHECKS), Wave(layers=WRITES)], {}, "Verify Apply Finish"),
        ([Wave(layers=WRITES), Wave(layers=WRITES)], {}, "Apply Apply Finish"),
        (
            [Wave(layers=WRITES, checks=CHECKS), Wave(layers=WRITES)],
            {},
            "Apply Verify Apply Finish",
        ),
        ([Wave(layers=WRITES), Wave(checks=CHECKS)], {}, "Apply Verify Finish"),
        ([Wave(phase=HOOKS), Wave(layers=WRITES), Wave(phase=HOOKS)], {}, "Hook Apply Hook Finish"),
        ([Wave(layers=WRITES), Wave(step="Bake")], {}, "Apply Bake"),
        ([Wave()], {"removals": REMOVALS}, "Prune Finish"),
        ([Wave()], {"early_removals": REMOVALS[0]}, "DeleteImmutable"),
        ([Wave()], {"last_phase": RECORD}, "Hook"),
        ([Wave(layers=WRITES)], {"last_phase": RECORD}, "Apply Hook"),
        ([Wave(layers=WRITES)], {"last_phase": RECORD, "removals": REMOVALS}, "Apply Prune Hook"),
        ([Wave(checks=CHECKS)], {"last_phase": RECORD}, "Verify Hook"),
        ([Wave(checks=CHECKS)], {"expiring": CHECKS}, "Verify Prune Finish"),
    ],
)
def test_steps_of_a_schedule(waves, more, steps):
    assert steps_through(Schedule(waves=waves, **more), Settings()) == steps


WAVES = {
    None: Wave(),
    "Apply": Wave(layers=WRITES),
    "Verify": Wave(checks=CHECKS),
    "Hook": Wave(phase=HOOKS),
    "DeleteImmutable": Wave(layers=[[Change(identity=WEB, effect="replaced")]]),
    "Bake": Wave(step="Bake"),
}


@pytest.mark.parametrize("first", [None, "Apply", "Verify", "Hook"])
@pytest.mark.parametrize("second", WAVES)
def test_any_wave_may_follow_any_other(first, second):
    schedule = Schedule(waves=[WAVES[first], WAVES[second]], removals=REMOVALS)
    rest = [] if second in ("DeleteImmutable", "Bake") else ["Prune", "Finish"]

    assert steps_through(schedule, Settings()).split() == [*filter(None, [first, second]), *rest]


def test_outputs_are_read_though_nothing_is_awaited():
    settings = Settings(outputs={"Host": OutputSource(object="Service/web", json_path="{.spec}")})

    assert steps_through(Schedule(waves=[Wave()]), settings) == "Verify Finish"
