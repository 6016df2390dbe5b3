"""Arranges Diff's decisions into the order in which they are carried out.

Diff judges each object alone. This module sees them all together, so it also settles what depends
on other objects' decisions.
"""

from collections.abc import Iterable, Iterator, Sequence

from kubestep.model import order
from kubestep.model.objects.identity import Identity
from kubestep.model.objects.kinds import NAMESPACE, defined_kinds
from kubestep.run.plan import Change, Check, Decision, Removal, Result, Schedule, Wave
from kubestep.run.spec import Leg
from kubestep.store.journal import Line


def goes_first(identity: Identity, leg: Leg) -> bool:
    """True for a leaving admission object, which might forbid going back to what was before it."""
    return leg.rights.undoes and order.is_admission(identity)


def settled(decisions: Iterable[Decision], leg: Leg) -> list[Decision]:
    """Returns the decisions by identity, with what follows for each from the others."""
    ordered = sorted(decisions, key=lambda decision: decision.entry.identity)
    return _with_contents_remade(_with_doubts_settled(ordered, leg))


def _with_doubts_settled(decisions: Sequence[Decision], leg: Leg) -> list[Decision]:
    """Fails each rejected change, unless the release changes something that could lift that."""
    changes = [decision.change for decision in decisions if decision.change]
    changed = {change.identity for change in changes if change.is_write and not change.doubt}
    changed |= {
        d.removal.identity for d in decisions if d.removal and goes_first(d.removal.identity, leg)
    }

    def judged(decision: Decision) -> Decision:
        change = decision.change
        if not (change and change.doubt and changed.isdisjoint(change.doubt.unless_changed)):
            return decision
        failure = Change(identity=change.identity, effect="failed", reason=change.doubt.reason)
        return decision.model_copy(update={"change": failure})

    return list(map(judged, decisions))


def _with_contents_remade(decisions: Sequence[Decision]) -> list[Decision]:
    """Creates again, changed or not, what a replaced CRD or Namespace takes with it."""
    replaced = [d.entry for d in decisions if d.change and d.change.effect == "replaced"]
    crds = defined_kinds(entry.object for entry in replaced)
    namespaces = {e.identity.name: e.object for e in replaced if e.identity.group_kind == NAMESPACE}

    def remade(decision: Decision) -> Decision:
        identity, change = decision.entry.identity, decision.change
        container = crds.get(identity.group_kind) or namespaces.get(identity.namespace)
        if not (container and change and change.effect in ("unchanged", "configured")):
            return decision
        reason = f"it goes with {Identity.of(container)}, which is replaced"
        return Decision(
            entry=decision.entry.model_copy(update={"version": ""}),
            change=change.model_copy(
                update={"effect": "created", "deferred": True, "reason": reason}
            ),
            removal=decision.removal,
            foreign_values=decision.foreign_values,
            journal=[*decision.journal, Line(identity, "as left", "created", None)],
        )

    return list(map(remade, decisions) if crds or namespaces else decisions)


def order_of(decisions: Sequence[Decision], leg: Leg) -> list[order.ReadinessWave]:
    """Returns the order of all the objects that stay, whether or not they change."""
    staying = [d.entry.object for d in decisions if not d.entry.leaving]
    return order.waves(staying, leg.settings.namespace)


def schedule_of(
    decisions: Sequence[Decision], ordered: list[order.ReadinessWave], leg: Leg
) -> Schedule:
    """Returns the work that the later steps carry out, without what needs none."""
    changes = {d.change.identity: d.change for d in decisions if d.change}
    waves = [_wave(wave, changes) for wave in ordered] or [Wave()]
    # Nothing has to be ready first where nothing more is written.
    while len(waves) > 1 and not waves[-1].layers:
        waves.pop()
    if handed_back := [c for c in changes.values() if c.stand_in and _has_work(c)]:
        waves[-1].layers.append(handed_back)
    undoes = leg.rights.undoes
    checks = [c.check for c in changes.values() if c.check and (undoes or not c.stand_in)]
    # A CRD that is established stays so until it is written, and is megabytes to read again.
    gates = (check for wave in waves[:-1] for check in wave.checks)
    established = {gate.identity for gate in gates if gate.awaits_establishment}
    checks = [check for check in checks if check.identity not in established]
    waves[-1].checks = [check for check in checks if leg.settings.wait or check.required]

    removals = {d.removal.identity: d.removal for d in decisions if d.removal}
    early = {i: r for i, r in removals.items() if goes_first(i, leg) and not r.handed_back}
    late = [d.entry.object for d in decisions if d.removal and d.entry.identity not in early]
    layers = order.deletion_layers(late, leg.settings.namespace)
    return Schedule(
        early_removals=list(early.values()),
        waves=waves,
        removals=[[removals[identity] for identity in layer] for layer in layers],
        expiring=[check for check in waves[-1].checks if check.expiry],
    )


def forecast(decisions: Iterable[Decision]) -> Iterator[Result]:
    """Yields the results that a plan shows."""
    for decision in decisions:
        if (item := decision.removal or decision.change) and getattr(item, "present", True):
            yield foreseen(item)


def foreseen(item: Change | Removal) -> Result:
    """Returns the result that a change or removal is expected to have."""
    result = Result(identity=item.identity, effect=item.effect, reason=item.reason)
    if isinstance(item, Change):
        result.warnings, result.fields = item.warnings, item.fields
        result.falls_short, result.definition = item.falls_short, item.definition
    return result


def _wave(wave: order.ReadinessWave, changes: dict[Identity, Change]) -> Wave:
    layers = [[changes[i] for i in layer if _has_work(changes[i])] for layer in wave.layers]
    gates = [check for identity in wave.gates if (check := changes[identity].check)]
    outside = [
        Check(identity=each.dependent, reference=str(each.reference)) for each in wave.outside
    ]
    return Wave(layers=list(filter(None, layers)), checks=gates + outside)


def _has_work(change: Change) -> bool:
    return change.is_write or change.effect == "deleted"
