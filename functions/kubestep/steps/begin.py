"""The Begin step reads the request, chooses its target and mode, and takes the release's lock.

It then waits until the run that had the lock has stopped writing. A request with nothing to do
goes straight to Finish, without touching the cluster.
"""

import time
from functools import cached_property
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine import clusters
from kubestep.engine.harness.invocation import Invocation
from kubestep.engine.harness.telemetry import OutageError, logger, observed
from kubestep.engine.requests import choice, rollbacks, stacks
from kubestep.engine.requests.choice import Declaration
from kubestep.engine.requests.rollbacks import note_request
from kubestep.features.addons.declare import preserved_addons
from kubestep.features.aws_cdk.adoption import Adoption
from kubestep.features.gates.checks import check_gates
from kubestep.features.secrets.rotation import with_current_secrets
from kubestep.inputs.manifest import Source
from kubestep.inputs.properties.resources import ChartProperties, Properties
from kubestep.inputs.request import Request
from kubestep.kube.client.login import LoginGoneError
from kubestep.model.errors import (
    AccessError,
    DeniedError,
    KubestepError,
    SupersededError,
    UnreadableError,
)
from kubestep.model.stored import Document
from kubestep.run import restarts, summaries
from kubestep.run.plan import Outcome
from kubestep.run.pointer import Pointer, Progress
from kubestep.run.spec import Cluster, Leg, RunSpec
from kubestep.store.bucket import STAMP_KEY, RunKeys, Store, head_key, open_store
from kubestep.store.head import Head, Lock, Revision
from kubestep.store.record import Target
from kubestep.wiring import aws_cdk, kinds
from kubestep.wiring.declarations import (
    chart_asset_of,
    digests_of,
    sources_of,
    target_of,
    values_of,
)

_SECRETS_PATIENCE = 45
# A policy that the same stack has just attached takes some seconds to work.
_GRANT_PATIENCE = 30
_OVERTAKEN = "A later request for this resource arrived before this one."


@observed("Begin")
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    """Stores the run's spec, and goes on to Diff."""
    invocation, store = Invocation.of(event), open_store()
    pointer = invocation.pointer()
    try:
        with invocation.waiting_out():
            request = _request(invocation, store)
        pointer.release = request.release_name
        logger.append_keys(release=pointer.release)
        pointer.stop_at = request.stop_at
        with invocation.waiting_out(latest=request.half_time):
            pointer = _Starter(store, request, pointer, invocation.execution).begin()
    except KubestepError as error:
        pointer = pointer.failed(summaries.shortened(str(error), 3000), then="Finish")
    logger.info("Next", next=pointer.next)
    return pointer.handed_over(time.time())


def _request(invocation: Invocation, store: Store) -> Request:
    key = RunKeys(invocation.run).request
    store.prefetch(RunKeys(invocation.run).outcome)
    if invocation.has_pointer:
        return store.read(key, Request)
    request = Request.by_hand(invocation.state, invocation.started_at)
    request = aws_cdk.with_uploaded_properties(request)
    # A request outlasts its run. Its manifest and values are needed again only after Adopt.
    passing = () if request.old_properties else ("Manifest", "Values")
    lasting = {k: v for k, v in (request.properties or {}).items() if k not in passing}
    kept = request.model_copy(update={"properties": lasting or None})
    stored = store.write_once(key, kept, expires=request.action == "plan")
    if stored.received_at != invocation.started_at:
        raise KubestepError("An earlier run had this execution's name. Choose another.")
    return request


class _Starter:
    def __init__(self, store: Store, request: Request, pointer: Pointer, execution: str) -> None:
        self._store, self._request, self._pointer = store, request, pointer
        self._execution, self._keys = execution, RunKeys(pointer.run)
        self._declared: Declaration | None = None
        self._target = Target()

    def begin(self) -> Pointer:
        request = self._request
        if self._store.find(self._keys.outcome, Outcome):
            # A redrive, or a duplicate of a request that Trigger has answered.
            return self._pointer.then("Finish")
        if not request.names_a_release:
            if request.operation == "delete":
                return self._pointer.then("Finish")
            raise KubestepError(f"ClusterName {self._properties.cluster_name} is not valid.")
        self._store.prefetch(head_key(request.release))
        self._ask_the_stack()
        head = self._store.head(request.release)
        if self._pointer.deadline:
            head.check_lock(self._pointer.run)
            return self._once_quiet(head, self._store.read(self._keys.spec, RunSpec))
        if note := kinds.why_it_yields(request, head, self._pointer.run, time.time()):
            return self._pointer.then("Finish", note=note)
        request = self._request = aws_cdk.with_relay(self._store, request, head)
        adoption = aws_cdk.adoption_for(self._store, request, self._pointer.run)
        if adoption.is_due(head) and (cluster := self._cluster(head)):
            return self._adopt(adoption, _on(cluster, head), cluster)
        head = adoption.foresee(head) if request.action == "plan" else adoption.commit(head)
        if note := adoption.why_nothing_is_applied(head):
            return self._pointer.then("Finish", note=note)
        if choice.is_already_done(request, head) and self._settle_at_once():
            return self._pointer.then("Finish", note=choice.why_nothing_is_done(request, head))
        return self._start(head)

    def _ask_the_stack(self) -> None:
        """Stores the status with the request, so that every later step has the same answer."""
        caller = self._request.caller
        if caller and caller.request_type != "Create" and caller.stack is None:
            caller.stack = stacks.state_of(caller.stack_id)
            self._store.write(self._keys.request, self._request)

    def _adopt(self, adoption: Adoption, head: Head, cluster: Cluster) -> Pointer:
        """Has the cluster asked what aws-cdk's handler left. Begin then starts over."""
        takes_lock = self._request.action != "plan"
        spec = adoption.ask(head, cluster, may_write=takes_lock)
        if takes_lock:
            head = self._store.change_head(spec.release, lambda h: self._lock(h, spec))[0]
        self._store.write(self._keys.spec, spec)
        return self._once_quiet(head, spec)

    def _start(self, head: Head) -> Pointer:
        request = self._request
        if time.time() > request.stop_at:
            raise KubestepError("The request arrived too late to be done within ServiceTimeout.")
        if choice.needs_declaration(request, head):
            _ = self._properties
        try:
            cluster = self._cluster(head)
        except KubestepError as error:
            if isinstance(error, LoginGoneError) and request.verb in ("check", "mend"):
                return self._pointer.then("Finish", note=str(error))
            if request.action != "forget":
                raise
            return self._drop(head, f"The objects keep their claims, which are now void. {error}")
        is_new = cluster and head.is_of_another_cluster(cluster.created_at)
        if cluster is None or (is_new and self._can_do_without_cluster(head)):
            return self._drop(head, "The cluster is gone, and the objects with it.")
        # Made once before the lock is taken, so that bad input never stops a run in progress.
        spec = self._spec(_on(cluster, head), cluster)
        check_gates(spec)
        if request.action == "plan":
            spec.legs.pop("back", None)
        else:
            head, note = self._store.change_head(request.release, lambda h: self._lock(h, spec))
            if note:
                return self._pointer.then("Finish", note=note)
            if choice.is_already_done(request, head):
                # The run that it was to clear up after has just done so itself.
                return self._pointer.then("Finish")
            spec = self._spec(head, cluster)
        if request.siblings is not None:
            from kubestep.wiring.sibling_file import stored_siblings

            spec.siblings = stored_siblings(request.siblings, self._store, self._keys)
        self._prepare(spec.legs["forward"])
        self._store.write(self._keys.spec, spec)
        return self._once_quiet(head, spec)

    def _cluster(self, head: Head) -> Cluster | None:
        request = self._request
        login_function = request.relay.login_function if request.relay else None
        try:
            return clusters.describe(
                request.cluster, login_function, aws_cdk.role_of(request, head)
            )
        except AccessError as error:
            self._wait(error, request.received_at + _GRANT_PATIENCE)
            raise KubestepError(str(error)) from None
        except clusters.StillCreatingError as error:
            # What the release had was on an earlier cluster of that name.
            if self._can_do_without_cluster(head):
                return None
            self._wait(error, self._request.half_time)
            raise

    def _wait(self, error: Exception, until: float) -> None:
        """Has the state machine run Begin again, if there is time. A plan waits for nothing."""
        if self._request.action != "plan" and time.time() < min(until, self._request.half_time):
            raise OutageError(str(error)) from None

    def _prepare(self, leg: Leg) -> None:
        """Rotates a stored target's secrets. The back leg puts back the very values that it has."""
        target = self._target
        if leg.target and leg.target != self._keys.target:
            from kubestep.features.charts.secrets.current_values import with_current_values

            target = self._store.read(leg.target, Target)
            may_wait = time.time() < self._request.received_at + _SECRETS_PATIENCE
            rotated = with_current_secrets(target, may_wait=may_wait)
            rotated = (
                with_current_values(self._store, rotated or target, may_wait=may_wait) or rotated
            )
            values = (rotated or target).chart_values
            # A revision's hooks stay as they were rendered, also once its objects are rotated.
            has_outdated_hooks = values is not None and leg.rights.hooks == "rollback"
            leg.rotates_chart = values != target.chart_values or has_outdated_hooks
            if rotated or leg.rotates_chart:
                self._store.write(self._keys.rotated, rotated or target)
                leg.target = self._keys.rotated
        if restarts.is_wanted(target):
            leg.stamp_key = self._store.stamp_key

    def _settle_at_once(self) -> bool:
        def settle(head: Head) -> bool:
            if is_done := choice.is_already_done(self._request, head):
                self._cancel_the_running(head)
            return is_done

        return self._store.change_head(self._request.release, settle)[1]

    def _cancel_the_running(self, head: Head) -> None:
        caller = self._request.caller
        if not note_request(self._request, head):
            raise SupersededError(_OVERTAKEN)
        if head.lock and (caller is None or head.lock.stack_id == caller.stack_id):
            head.break_lock(time.time())

    def _can_do_without_cluster(self, head: Head) -> bool:
        lets_go = self._request.action in ("delete", "forget")
        is_undo = rollbacks.undoes_a_failed_update(self._request, head)
        return bool(head.committed or head.unfinished) and (lets_go or is_undo)

    def _drop(self, head: Head, note: str) -> Pointer:
        """End the release in the store alone."""
        if not self._can_do_without_cluster(head):
            raise KubestepError(
                f"There is no cluster {self._request.cluster} in this account and region, or it is "
                "being deleted. A resource has to depend on the cluster."
            )

        def drop(head: Head) -> None:
            self._cancel_the_running(head)
            # A rollback leaves the revision, from which the cluster can be rebuilt.
            head.current = head.current if self._request.operation == "apply" else None
            head.unfinished = None

        self._store.change_head(self._request.release, drop)
        return self._pointer.then("Finish", note=note)

    def _spec(self, head: Head, cluster: Cluster) -> RunSpec:
        declaration = None
        if choice.needs_declaration(self._request, head):
            declaration = self._declaration(head, cluster)
        return choice.spec_for(self._request, head, cluster, declaration)

    @cached_property
    def _properties(self) -> Properties:
        return aws_cdk.properties_of(self._request)

    def _declaration(self, head: Head, cluster: Cluster) -> Declaration:
        if self._declared is None:
            try:
                self._declared = self._declare(head, cluster)
            except UnreadableError as error:
                if isinstance(error, DeniedError):
                    self._wait(error, self._request.received_at + _GRANT_PATIENCE)
                if (earlier := rollbacks.revision_to_fall_back_on(self._request, head)) is None:
                    raise
                cause = summaries.full_stop(summaries.shortened(str(error), 600))
                self._declared = self._stored(earlier, f"{cause} So")
        return self._declared

    def _declare(self, head: Head, cluster: Cluster) -> Declaration:
        sources, asset = sources_of(self._properties), chart_asset_of(self._properties)
        values = values_of(self._properties)
        of_the_chart = asset + [each for each in values if isinstance(each, Source)]
        files = digests_of(sources + of_the_chart)
        if earlier := rollbacks.overwritten_revision(self._request, head, files):
            name = "A file in S3" if of_the_chart else "ManifestS3Uri"
            return self._stored(earlier, f"{name} has been overwritten, so")
        render_request = None
        if isinstance(self._properties, ChartProperties):
            # Slow to load, and most releases have no chart.
            from kubestep.features.charts.declare import ChartReader

            properties = aws_cdk.with_deployed_version(self._properties, self._request, head)
            reader = ChartReader(self._store, self._request, head, self._pointer.run)
            render_request = reader.read(properties, asset, values, cluster.version)
        target = target_of(self._request, self._properties, sources, cluster, render_request)
        self._target = target
        self._store.prefetch(STAMP_KEY if restarts.is_wanted(target) else None)
        documents: dict[str, Document] = {self._keys.target: target}
        if render_request:
            render_request.target = target
            documents[self._keys.render_request] = render_request
        self._store.write_all(documents)
        preserved = preserved_addons(self._properties)
        return Declaration(self._keys.target, target.settings, files, preserved)

    def _stored(self, revision: Revision, because: str) -> Declaration:
        self._pointer.note = f"{because} revision {revision.number} was applied."
        return Declaration(revision.key, revision.settings, {}, preserved_addons(self._properties))

    def _lock(self, head: Head, spec: RunSpec) -> str:
        """Takes the lock, or returns why a mend does not."""
        _on(spec.cluster, head)
        if note := kinds.why_it_yields(self._request, head, self._pointer.run, time.time()):
            return note
        if not note_request(self._request, head):
            raise SupersededError(_OVERTAKEN)
        head.take_lock(
            Lock(
                run=self._pointer.run,
                execution=self._execution,
                action=self._request.action,
                stack_id=spec.stack_id,
                since=time.time(),
            )
        )
        return ""

    def _once_quiet(self, head: Head, spec: RunSpec) -> Pointer:
        """Waits for an earlier run. That counts against ServiceTimeout, not TimeoutSeconds."""
        now, pointer = time.time(), self._pointer
        pointer.cluster, pointer.deadline = spec.release.cluster, spec.deadline("forward", now)
        pointer.latest_deadline = spec.latest_deadline("forward")
        if spec.action == "plan" or not (writing := head.still_writing(now)):
            return self._onwards(spec.legs["forward"])
        if now > spec.stop_at:
            raise KubestepError(f"Time ran out while run {writing[0]} was still writing.")
        since = pointer.progress.waiting_since or now
        progress = Progress(waiting_since=since, waiting_for=f"run {writing[0]} to stop writing")
        return pointer.paused(progress, now, spec.stop_at)

    def _onwards(self, leg: Leg) -> Pointer:
        """A chart goes through Render, unless the leg applies a render that a revision has."""
        if leg.adopts:
            return self._pointer.then("Adopt")
        is_delete = leg.rights.hooks == "delete"
        renders = leg.target == self._keys.target or is_delete or leg.rotates_chart
        needs_render = (leg.settings.chart and renders) or self._request.upgrade_to
        return self._pointer.then("Render" if needs_render else "Diff")


def _on(cluster: Cluster, head: Head) -> Head:
    head.note_cluster(cluster.created_at)
    return head
