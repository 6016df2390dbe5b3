"""Refuses a deploy whose bake could never pass, before it takes the lock or writes anything."""

from kubestep.features.gates.placement import has_alarms
from kubestep.model.errors import KubestepError
from kubestep.run.spec import RunSpec


def check_gates(spec: RunSpec) -> None:
    """Raises for an alarm that does not exist, and for a bake that cannot fit in the run's time."""
    leg = spec.legs["forward"]
    if not has_alarms(leg):
        return
    from kubestep.features.gates.alarms import find_alarms
    from kubestep.inputs.template.intrinsics import PLACEHOLDER_START

    # In a plan, a placeholder stands for an alarm that the stack has yet to create.
    missing = [
        reference
        for reference, alarm in find_alarms(leg.settings.alarms).items()
        if alarm is None and PLACEHOLDER_START not in reference
    ]
    if missing:
        told = " ".join(f"Alarm {each} does not exist in this account." for each in missing[:3])
        raise KubestepError(f"{told} An alarm in another region needs its ARN.")
    if (seconds := leg.settings.bake_seconds) >= spec.timeout:
        raise KubestepError(
            f"A bake of {seconds} s does not fit in the run's {spec.timeout:.0f} s. Lower "
            "BakeSeconds, or raise TimeoutSeconds, of which at most half of ServiceTimeout is used."
        )
