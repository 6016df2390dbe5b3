"""Every request is only a choice of target and policy. This is where it is made."""

from typing import Literal, NamedTuple

from kubestep.model.charter import Charter, Cluster, Leg, Policy
from kubestep.model.errors import KubestepError
from kubestep.model.head import Head, LegName, Revision, Sent
from kubestep.model.record import Settings
from kubestep.model.request import Caller, Request

# Forgetting is for clusters that are out of reach, so it does not wait long for one.
_FORGET_SECONDS = 10
# From a Create to the Delete that clears it up. A later one keeps the objects, which is safer.
_LONGEST_ROLLBACK = 3 * 3600


class Declaration(NamedTuple):
    """Properties that have been read, and stored as a target."""

    key: str
    settings: Settings


class _Course(NamedTuple):
    leg: Leg
    commits: Literal["revision", "removal", "nothing"]


def undoes_a_failed_update(request: Request, head: Head) -> bool:
    """CloudFormation asks for what it last committed, from properties that it never did.

    That is its rollback of a failed or cancelled Update, even of one that left no trace here.
    """
    caller = request.caller
    if caller is None or caller.request_type != "Update" or head.sent is None:
        return False
    stays_on_its_cluster = caller.physical_id == caller.physical_id_on_failure
    return (
        stays_on_its_cluster
        and caller.properties_digest == head.sent.digest != caller.old_properties_digest
        and (head.committed is None or head.committed.stack_id == caller.stack_id)
    )


def is_already_done(request: Request, head: Head) -> bool:
    """These need neither valid properties nor the cluster, so nothing can make them fail."""
    if request.caller and request.deed == "delete":
        return not _may_delete(request, head) and not _left_unfinished(request, head)
    is_empty = not head.committed and not head.unfinished
    if request.action in ("delete", "forget"):
        return is_empty and bool(head.revisions or head.runs or head.lock)
    if request.action == "reconcile":
        # A first run that got no further than its lock has left only that to clear up.
        return is_empty and head.lock is not None
    return undoes_a_failed_update(request, head) and head.unfinished is None


def needs_declaration(request: Request, head: Head) -> bool:
    return request.deed == "apply" and not undoes_a_failed_update(request, head)


def charter_for(
    request: Request, head: Head, cluster: Cluster, declaration: Declaration | None
) -> Charter:
    base, unfinished = head.committed, head.unfinished
    leg, commits = _applying(request, head, declaration) if declaration else _stored(request, head)
    legs: dict[LegName, Leg] = {"forward": leg}
    if request.action == "plan":
        leg.policy.carry_on = False
    elif not leg.policy.carry_on:
        legs["back"] = _restoring(head)
    latest = base or unfinished or next(reversed(head.revisions), None)
    timeout = _FORGET_SECONDS if request.deed == "forget" else leg.policy.settings.timeout_seconds
    return Charter(
        action=request.action,
        release=request.release,
        stack_id=request.caller.stack_id if request.caller else latest and latest.stack_id,
        cluster=cluster,
        role_arn=leg.policy.settings.role_arn,
        base=base,
        number=head.next_number,
        inherited=unfinished.key if unfinished else None,
        legs=legs,
        commits="nothing" if request.action == "plan" else commits,
        began_at=request.issued_at,
        timeout=min(timeout, request.time_allowed / 2),
        stop_at=request.stop_at,
    )


def _applying(request: Request, head: Head, declaration: Declaration) -> _Course:
    policy, caller = Policy(settings=declaration.settings), request.caller
    if caller and (caller.request_type == "Create" or head.retained):
        policy.keep_because = "a retained resource of the same name had it"
    elif caller and head.sent and head.sent_before:
        swapped = (head.sent_before.digest, head.sent.digest)
        if (caller.properties_digest, caller.old_properties_digest) == swapped:
            policy.undo_after = head.sent_before.revision
    return _Course(Leg(target=declaration.key, policy=policy), "revision")


def _stored(request: Request, head: Head) -> _Course:
    base = head.committed
    if request.deed == "rollback":
        revision = rollback_target(request, head)
        # The role of an old revision may be long gone.
        settings = revision.settings.model_copy(
            update={"role_arn": (base or revision).settings.role_arn}
        )
        policy = Policy(settings=settings, undo_after=revision.number)
        return _Course(Leg(target=revision.key, policy=policy), "revision")
    if base is None and head.unfinished is None:
        raise KubestepError(f"Cluster {request.cluster} has no release {request.release_name}.")
    restoring = _restoring(head)
    settings = restoring.policy.settings
    if request.deed == "forget":
        because = "the release was forgotten"
        policy = Policy(settings=settings, carry_on=True, claims_only=True, keep_because=because)
        return _Course(Leg(target=None, policy=policy), "removal")
    if request.deed == "delete" and _may_delete(request, head):
        return _Course(
            Leg(target=None, policy=Policy(settings=settings, prune_all=True)), "removal"
        )
    return _Course(restoring, "nothing")


def _restoring(head: Head) -> Leg:
    base, unfinished = head.committed, head.unfinished
    settings = base.settings if base else unfinished.settings if unfinished else Settings()
    policy = Policy(
        settings=settings.model_copy(update={"outputs": {}}),
        carry_on=True,
        undo_after=base.number if base else 0,
        prune_all=True,
    )
    return Leg(target=base.key if base else None, policy=policy)


def rollback_target(request: Request, head: Head) -> Revision:
    if not head.revisions:
        raise KubestepError(f"Cluster {request.cluster} has no release {request.release_name}.")
    if request.revision is None:
        current = head.committed
        differing = [r for r in head.revisions if current is None or r.digest != current.digest]
        if not differing:
            raise KubestepError(
                f"No kept revision of {request.release_name} differs from the current one. "
                "To mend drift or an interrupted run, use reconcile."
            )
        return differing[-1]
    if (revision := head.revision(request.revision)) is None:
        first, last = head.revisions[0].number, head.revisions[-1].number
        kept = f"only revision {last}" if first == last else f"revisions {first} to {last}"
        raise KubestepError(
            f"{request.release_name} has no revision {request.revision}. It keeps {kept}."
        )
    return revision


def _may_delete(request: Request, head: Head) -> bool:
    """What was retained is not deleted by a later stack or resource of the same name."""
    base, caller = head.committed, request.caller
    if base is None or caller is None:
        return base is not None
    if caller.has_invented_id and not _is_about(head.sent, caller, request.issued_at):
        return False
    return base.stack_id == caller.stack_id and not head.retained


def _is_about(sent: Sent | None, caller: Caller, now: float) -> bool:
    """A Delete may overtake its own Create, and then meets the record of an earlier resource."""
    if sent is None or sent.physical_id == caller.physical_id:
        return sent is not None
    is_recent = sent.created_at is not None and now - sent.created_at < _LONGEST_ROLLBACK
    return is_recent and sent.digest == caller.properties_digest


def _left_unfinished(request: Request, head: Head) -> bool:
    return bool(
        head.unfinished and request.caller and head.unfinished.stack_id == request.caller.stack_id
    )
