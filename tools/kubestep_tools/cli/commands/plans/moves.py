"""Finds the objects that move from one release to another in the same deploy.

Each release is planned alone, so one plan deletes such an object while another claims it. The
deploy keeps it if the new owner comes first, or if the old one can see the new declaration.
"""

from collections.abc import Sequence

from kubestep.inputs.properties.types import CHART_TYPE
from kubestep.model.objects.identity import Identity
from kubestep.run import summaries
from kubestep.run.plan import Result
from kubestep_tools.cli.inputs.proposals import Plan, Proposal

_LET_GO = ("deleted", "kept", "released")


def follow_moves(plans: Sequence[Plan]) -> None:
    """Shows each move as one, or as a failure if the deploy could lose the object."""
    owners = {
        (plan.outcome.cluster, result.identity): plan
        for plan in plans
        if plan.proposal.action == "apply" and plan.proposal.is_sent
        for result in plan.outcome.results
        if result.effect not in (*_LET_GO, "failed")
    }
    for plan in plans:
        for result in plan.outcome.results:
            owner = owners.get((plan.outcome.cluster, result.identity))
            if owner and result.effect in _LET_GO:
                _move(result, plan, owner)
        _note_a_rename(plan, plans)


def _move(result: Result, giver: Plan, owner: Plan) -> None:
    old, new = giver.proposal, owner.proposal
    if result.effect == "deleted" and not _is_safe(result.identity, old, new):
        result.effect, result.reason = "failed", _advice(old, new)
        giver.outcome.succeeded = False
        giver.outcome.causes.append(summaries.sentence(result))
        return
    result.effect, result.reason = "released", f"it moves to {new.head.release}"
    old.moves_to[result.identity] = new.head.release
    new.moves_from[result.identity] = old.head.release


def _is_safe(identity: Identity, old: Proposal, new: Proposal) -> bool:
    """CloudFormation deletes a stack's resources last, when the others have made their claims."""
    if old.head.release in new.followers:
        return True
    if old.action == "delete":
        return old.root_stack == new.root_stack
    return old.sees_move(identity)


def _advice(old: Proposal, new: Proposal) -> str:
    (old_stack, _, old_id), (new_stack, _, new_id) = (
        each.head.release.partition("/") for each in (old, new)
    )
    danger = f"it moves to {new.head.release}, but the deploy could delete it first"
    if new.head.release in old.followers:
        return (
            f"{danger}, since that waits for {old.head.release}. Move it in two deploys: declare "
            "it in both resources, and then take it out of this one"
        )
    if old_stack == new_stack:
        return f"{danger}. Give {old_id} `DependsOn: {new_id}`"
    return f"{danger}. Make the stack {old_stack} wait for {new_stack}, with a `DependsOn`"


def _note_a_rename(plan: Plan, plans: Sequence[Plan]) -> None:
    """A deleted release is renamed if most of its objects move to one that is new."""
    heirs = list(plan.proposal.moves_to.values())
    if plan.proposal.action != "delete" or not heirs:
        return
    for other, outcome in plans:
        is_heir = 2 * heirs.count(other.head.release) >= len(plan.outcome.results)
        if is_heir and outcome.cluster == plan.outcome.cluster and not other.head.current:
            other.renamed_from = other.renamed_from or plan.outcome.release
            if _keeps_the_helm_release(plan.proposal, other):
                plan.outcome.hooks = {}


def _keeps_the_helm_release(old: Proposal, new: Proposal) -> bool:
    """The software then stays, so the old resource's Delete runs no hook."""
    chart, given = old.head.committed and old.head.committed.settings.chart, new.properties or {}
    if not chart or new.resource_type != CHART_TYPE:
        return False
    return (
        chart.helm_release
        == f"{given.get('Namespace', 'default')}/{given.get('Release', chart.name)}"
    )
