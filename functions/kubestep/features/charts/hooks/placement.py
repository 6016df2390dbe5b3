"""Places a chart's hooks among the waves of a schedule.

The order is Helm's: Namespace and `crds/`, pre hooks, the chart's objects, post hooks. Objects of
the manifest go before the pre hooks if those need them, and after the post hooks if they need the
chart, whose webhooks often work only then.
"""

from collections.abc import Sequence

from kubestep.engine import scheduler
from kubestep.engine.harness.run import Run
from kubestep.model import order
from kubestep.model.objects.identity import Identity
from kubestep.model.objects.kinds import CRD, NAMESPACE
from kubestep.run.hooks import Hook, Operation, hooks_due, operation_of
from kubestep.run.phases import Phase, RecordChange
from kubestep.run.plan import Decision, Schedule, Wave
from kubestep.run.spec import Leg
from kubestep.store.bucket import Store
from kubestep.store.chart import DeployedChart, is_templated
from kubestep.store.record import Target


def operation_on(leg: Leg) -> Operation | None:
    """Returns the operation whose hooks the leg runs, if any."""
    before = None if leg.is_rebuild else leg.chart_before
    return operation_of(leg.rights.hooks, before, leg.chart_after)


def stored_hooks(store: Store, run: Run, target: Target) -> list[Hook]:
    """Returns the hooks of the leg's chart, if the leg runs any."""
    leg, keys = run.leg, run.keys
    if leg.settings.chart is None or operation_on(leg) is None:
        return []
    if target.hooks is not None:
        return list(map(Hook.model_validate, target.hooks))
    # Slow to load, and most releases have no chart.
    from kubestep.features.charts.render.renders import StoredChart

    is_rendered = leg.target == keys.target or leg.rotates_chart
    key = keys.chart if is_rendered else leg.settings.chart.key
    return store.read(key, StoredChart).hooks


def due_on(leg: Leg, decisions: Sequence[Decision], hooks: Sequence[Hook]) -> dict[str, list[Hook]]:
    """The hooks to run, by event. A release whose objects have all gone is deleted without any."""
    operation = operation_on(leg)
    is_gone = not any(d.removal and d.removal.present for d in decisions)
    return {} if operation == "delete" and is_gone else hooks_due(operation, hooks)


def with_phases(
    schedule: Schedule, decisions: Sequence[Decision], leg: Leg, due: dict[str, list[Hook]]
) -> Schedule:
    """The schedule with the hooks that are due, and the leg's change to Helm's record."""
    listed = {decision.entry.identity for decision in decisions}
    phases = {
        event.split("-")[0]: Phase(
            event=event, hooks=hooks, rewrites=any(hook.identity in listed for hook in hooks)
        )
        for event, hooks in due.items()
    }
    last = phases.pop("post", Phase()) if leg.chart_after is None else Phase()
    waves = _around(phases, decisions, leg) if phases else schedule.waves
    if (change := _record_change(leg)) and change.verb == "take":
        waves = [Wave(phase=Phase(record=change)), *waves]
    else:
        last.record = change
    # A wave with nothing to write or to wait for would cost two steps.
    waves = [*(it for it in waves[:-1] if it.layers or it.checks or it.phase), *waves[-1:]]
    if schedule.early_removals and waves[0].phase:
        waves = [Wave(), *waves]
    # A release that is forgotten keeps its record, from which Helm can go on.
    last.writes_record = bool(leg.settings.chart or leg.chart_before)
    last.writes_record &= leg.rights.prunes != "claims"
    return schedule.model_copy(
        update={"waves": waves, "last_phase": None if last == Phase() else last}
    )


def _record_change(leg: Leg) -> RecordChange | None:
    """An undo that leaves a Helm release behind may be undoing its takeover."""
    before, after = leg.chart_before, leg.chart_after
    is_left = before and (after is None or after.helm_release != before.helm_release)
    if before and is_left and leg.rights.undoes and leg.helm_record is None:
        return RecordChange(verb="give back", chart=before)
    return leg.helm_record


def _around(phases: dict[str, Phase], decisions: Sequence[Decision], leg: Leg) -> list[Wave]:
    def waves_of(group: list[Decision]) -> list[Wave]:
        waves = scheduler.schedule_of(group, scheduler.order_of(group, leg), leg).waves
        return [wave for wave in waves if wave.layers or wave.checks]

    pre, post = ([Wave(phase=phases[key])] if key in phases else [] for key in ("pre", "post"))
    early: set[Identity] = set()
    late: set[Identity] = set()
    if chart := leg.chart_after:
        early, late = _early_and_late(decisions, phases.get("pre", Phase()).hooks, chart)
    early, late = early if pre else set(), late if post else set()
    groups: tuple[list[Decision], ...] = [], [], []
    for decision in decisions:
        identity = decision.entry.identity
        groups[0 if identity in early else 2 if identity in late else 1].append(decision)
    return [*waves_of(groups[0]), *pre, *waves_of(groups[1]), *post, *waves_of(groups[2])]


def _early_and_late(
    decisions: Sequence[Decision], pre_hooks: list[Hook], chart: DeployedChart
) -> tuple[set[Identity], set[Identity]]:
    """What goes before the pre hooks, and what goes after the post hooks."""
    staying = {d.entry.identity: d.entry.object for d in decisions if not d.entry.leaving}
    hooks = {hook.identity: hook.object for hook in pre_hooks if hook.identity not in staying}
    reach = order.Reach([*staying.values(), *hooks.values()], chart.namespace)
    templated = {
        identity
        for identity, obj in staying.items()
        if is_templated(obj, chart) and identity.group_kind != NAMESPACE
    }
    with_the_chart = templated | reach.after(templated)
    needed = reach.before(hook.identity for hook in pre_hooks) & staying.keys()
    early = needed - with_the_chart
    early |= {identity for identity in needed if identity.group_kind == NAMESPACE}
    early |= {identity for identity in staying.keys() - templated if identity.group_kind == CRD}
    return early, with_the_chart - templated - reach.before(templated) - early
