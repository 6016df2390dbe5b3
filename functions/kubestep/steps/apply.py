"""The Apply step writes one wave's objects, layer by layer.

It sends the writes that Diff prepared. After a conflict, or where Diff could not decide, it decides
again, and goes back to Diff if that calls for more than the recorded intent allows.
"""

from contextlib import suppress

from kubestep.engine import route
from kubestep.model.errors import (
    ConflictError,
    MissingError,
    RejectedError,
    StalePlanError,
    TransientError,
)
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.kinds import NAMESPACE
from kubestep.model.objects.ownership import uid_of, version_of
from kubestep.ownership import claims, conflicts
from kubestep.ownership.facts import Facts
from kubestep.run.plan import Change, Result
from kubestep.run.pointer import Pointer
from kubestep.store.record import Entry
from kubestep.wiring.cluster_step import ScheduledStep
from kubestep.wiring.step import intent, step

# The API server takes a moment to act on a changed CRD or a deleted policy.
_PROPAGATION_SECONDS = 8


@step("Apply", ScheduledStep, reads=intent)
def handler(this: ScheduledStep) -> Pointer:
    """Writes the wave, and goes on to Verify if there is anything to wait for."""

    def attempt(change: Change) -> None:
        with this.skipper.unless_owed(change.identity):
            this.reporter.note(_apply(this, change))

    schedule = this.schedule
    layers = schedule.waves[this.run.pointer.wave].layers
    layers = [[change for change in layer if change.is_write] for layer in layers]
    return this.work(layers, attempt) or route.after_writes(this.run, schedule)


def _apply(this: ScheduledStep, planned: Change) -> Result:
    driver = this.drivers.of(planned.identity)
    if not planned.deferred:
        entry = planned.stand_in or this.records.intended()[planned.identity]
        # A rejection is looked into too, since without a dry run it may yet mean a replacement.
        with suppress(ConflictError, RejectedError):
            return _result(planned, planned, driver.apply(planned, entry))
    elif planned.effect == "created" and _has_new_namespace(this, planned):
        # Looking first is not worth a request, since a create conflicts with whatever is there.
        with suppress(ConflictError, RejectedError, MissingError, StalePlanError):
            absent = this.observer.facts(this.records.intended()[planned.identity], None)
            change, entry = _decide_again(this, planned, absent)
            if change.effect == "created":
                return _result(planned, change, driver.apply(change, entry))
    try:
        facts = this.observer.look_again(planned.identity)
        change, entry = _decide_again(this, planned, facts)
        live = driver.apply(change, entry, facts.live) if change.writes else facts.live
        return _result(planned, change, live)
    except RejectedError as refusal:
        leaving = (entry for entry in this.records.intended().values() if entry.leaving)
        error = conflicts.explained(refusal, planned.identity, leaving)
        is_early = error.by == "schema" or this.run.leg.rights.undoes
        if planned.deferred and is_early:
            raise TransientError(str(error), _PROPAGATION_SECONDS) from error
        raise error from None


def _decide_again(this: ScheduledStep, planned: Change, facts: Facts) -> tuple[Change, Entry]:
    entry, siblings = facts.declared, this.records.staying()
    if planned.stand_in:
        change = this.planner.hand_back(facts, siblings)
    else:
        # The write follows at once, and the server checks it as it would a dry run.
        is_new = facts.live is None and _has_new_namespace(this, planned)
        validate = not is_new or this.run.leg.settings.skip_validation
        decision = this.planner.decide(facts, siblings, validate=validate)
        this.observer.check_journal(facts, decision)
        entry, change = decision.entry, decision.change
    change = change or Change(identity=planned.identity, effect="unchanged")
    if change.effect in ("replaced", "deleted"):
        if planned.effect == "replaced" and change.uid == planned.uid:
            raise RejectedError("could not be deleted, so it was not replaced.", "policy")
        raise StalePlanError(f"{planned.identity} has to be replaced.")
    if change.writes and not planned.stand_in and claims.exceeds_intent(facts, entry):
        raise StalePlanError(f"{planned.identity} is not as it was found.")
    late = set(entry.owners) - {facts.release, *facts.declared.ownership.claims}
    if late and change.writes:
        # Neither side's record shows a claimant that has come since the intent was written.
        this.others.introduce(late)
        this.store.change_head(this.run.spec.release, lambda head: head.note_sharers(late))
    return change, change.stand_in or entry


def _has_new_namespace(this: ScheduledStep, planned: Change) -> bool:
    home = this.records.intended().get(Identity(*NAMESPACE, "", planned.identity.namespace))
    return home is not None and not home.uid


def _result(planned: Change, made: Change, live: Object | None) -> Result:
    # Finding nothing left to do means that an earlier try of this step has done it.
    told = made if planned.deferred or (made.writes and planned.effect != "replaced") else planned
    result = Result(identity=told.identity, effect=told.effect, reason=told.reason)
    result.warnings = list(dict.fromkeys(planned.warnings + made.warnings))
    result.falls_short = made.falls_short
    if live is not None and not made.stand_in:
        result.uid, result.version = uid_of(live), version_of(live) if made.repeatable else ""
    return result
