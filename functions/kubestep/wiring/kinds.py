"""Chooses the parts that differ between a run, a plan, a mend and a check.

The kind is decided here, so the engine need not ask about it. Each part is imported only when it
is chosen, which keeps a step's cold start short.
"""

from typing import TYPE_CHECKING

from kubestep.engine.harness.lease import Lease, NoLease
from kubestep.engine.harness.run import Run
from kubestep.run.modes import Mode
from kubestep.store.bucket import Store
from kubestep.store.head import Head

if TYPE_CHECKING:
    from kubestep.engine.decide.decider import Collaborators, Decider
    from kubestep.engine.decide.observer import Observer
    from kubestep.engine.decide.planner import Planner
    from kubestep.engine.drivers import Drivers
    from kubestep.engine.finish.finisher import Finisher
    from kubestep.engine.harness.scrubber import Scrubber
    from kubestep.inputs.request import Request


def why_it_yields(request: "Request", head: Head, run: str, now: float) -> str:
    """Returns why a check or a mend does nothing this time, or "" if the run may go ahead."""
    if not request.yields or head.is_locked_by(run):
        return ""
    from kubestep.features.drift import check

    if request.verb == "check":
        return check.why_no_check(head, request.received_at)
    return check.why_no_mend(head, now)


def lease_for(store: Store, run: Run) -> Lease:
    """Returns the run's hold on its release's lock."""
    return (NoLease if run.spec.action == "plan" else Lease)(store, run)


def planner_for(
    run: Run, observer: "Observer", drivers: "Drivers", scrubber: "Scrubber"
) -> "Planner":
    """Returns what decides about one object."""
    from kubestep.engine.decide.planner import Planner

    kind, is_plan, is_mend = Planner, run.spec.action == "plan", run.leg.mode == Mode.MEND
    if is_mend or run.leg.removes_added:
        from kubestep.features.drift import planners

        mender = planners.CheckPlanner if is_plan else planners.MendPlanner
        kind = mender if is_mend else planners.DriftPlanner
    elif run.leg.is_rebuild:
        from kubestep.features.rebuild.planner import RebuildPlanner

        kind = RebuildPlanner
    return kind(observer, drivers, scrubber, explains=is_plan or is_mend)


def decider_for(store: Store, parts: "Collaborators") -> "Decider":
    """Returns what decides about all of a leg's objects."""
    from kubestep.engine.decide.decider import Decider

    spec = parts.run.spec
    if spec.action != "plan":
        return Decider(parts)
    from kubestep.features.plans.decider import PlanDecider
    from kubestep.features.plans.siblings import Siblings

    return PlanDecider(parts, store.read(spec.siblings, Siblings) if spec.siblings else None)


def finisher_for(request: "Request") -> "type[Finisher]":
    """Returns what ends the run."""
    from kubestep.engine.finish.finisher import Finisher
    from kubestep.features.drift import finishers

    if request.yields:
        return finishers.CheckFinisher if request.verb == "check" else finishers.MendCommitter
    is_recorded = request.action != "plan" and request.names_a_release
    return finishers.DriftClearingCommitter if is_recorded else Finisher
