"""Runs the hooks of one event, each of them once.

A hook's object is marked with the run that made it, so a step that is repeated waits for it and
does not make it again. Nothing is deleted, or allowed to expire, until the event's outcome is in
the store.
"""

import time

from kubestep.engine.harness.records import Records
from kubestep.engine.harness.reporter import Reporter
from kubestep.engine.harness.run import Run
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.engine.verify.pod_logs import LogKeeper
from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.hooks.writes import credit_to_hooks
from kubestep.features.charts.render.renders import as_helms
from kubestep.kube.client.failures import InvalidError
from kubestep.kube.writer import marked
from kubestep.model.errors import (
    DyingHomeError,
    KubestepError,
    MissingError,
    SupersededError,
    TransientError,
)
from kubestep.model.fields import adaptations
from kubestep.model.objects.annotations import WAIT, delete_mode
from kubestep.model.objects.identity import (
    ADDON_GROUP,
    Identity,
    Object,
    annotations_of,
    with_annotations,
)
from kubestep.model.objects.ownership import Ownership, is_terminating
from kubestep.model.stored import Document, digest_of
from kubestep.run.hooks import OWNER, RUN, Hook, deleted_afterwards, refusal_of
from kubestep.run.phases import Phase
from kubestep.run.plan import Check
from kubestep.store.bucket import Store
from kubestep.store.chart import is_templated, namespace_for
from kubestep.store.record import Entry

# A hook is given up this long before the step would be, so that its delete policies still apply.
_MARGIN_SECONDS = 2
_HAS_ENDED = {"Job": "condition=Complete", "Pod": "jsonpath={.status.phase}=Succeeded"}


class EventState(Document):
    """How far an event has come. It outlasts retries and new plans."""

    plan: int
    began_at: float
    turn_began_at: float
    succeeded: int = 0
    is_started: bool = False
    """The hook after those that succeeded is a Job or a Pod, and has been created."""
    failure: str = ""
    is_tolerated: bool = False
    """The failure is only a warning."""

    @property
    def position(self) -> tuple[int, bool, bool]:
        """Grows as the event goes on."""
        return self.succeeded, bool(self.failure), self.is_started


class HookRunner:
    """One event, as an item of the Hook step."""

    def __init__(
        self,
        phase: Phase,
        store: Store,
        run: Run,
        records: Records,
        driver: ChartDriver,
        reporter: Reporter,
        scrubber: Scrubber,
    ) -> None:
        self._event, self._hooks = phase.event, phase.hooks
        self._store, self._run, self._driver = store, run, driver
        self._records, self._reporter, self._scrubber = records, reporter, scrubber
        self._log_keeper = LogKeeper(store, run, scrubber, lambda _: driver)
        chart = run.leg.settings.chart
        assert chart is not None
        self._chart, self._key = chart, run.keys.hooks(run.pointer.leg, phase.event)
        self._mark = digest_of(self._key)
        self._goes_back = run.leg.rights.hooks == "rollback"
        self._stored, now = store.find(self._key, EventState), time.time()
        fresh = EventState(plan=run.pointer.plan, began_at=now, turn_began_at=now)
        self.state = (self._stored or fresh).model_copy()

    @property
    def identity(self) -> Identity:
        """The hook whose turn it is."""
        return self._hooks[min(self.state.succeeded, len(self._hooks) - 1)].identity

    def attempt(self) -> None:
        """Goes as far as it can. Raises TransientError while it waits for a hook."""
        if self.state.plan < self._run.pointer.plan and not self._run.leg.rights.carries_on:
            return  # The leg would not have come to a new plan, had anything been left undone.
        try:
            while self.state.succeeded < len(self._hooks) and not self.state.failure:
                self._take_turn(self._hooks[self.state.succeeded])
        finally:
            self._save()
        self._clear_up()
        self._credit_writes()
        if self.state.failure and not self.state.is_tolerated:
            raise KubestepError(self.state.failure)
        if self.state.failure:
            self._reporter.warn(self.identity, self.state.failure)

    def _take_turn(self, hook: Hook) -> None:
        try:
            self._run_hook(hook)
        except SupersededError:
            raise
        except KubestepError as error:
            if not self._catch_up():
                self._fail(str(error))
        except TransientError as error:
            self._wait_or_fail(error)

    def _run_hook(self, hook: Hook) -> None:
        hook, live = self._look_at(hook)
        if entry := self._declaration_of(hook, live):
            self._rewrite(hook, live, entry)
        elif not self._is_ours(live, self.state.succeeded):
            if self._catch_up():
                return
            if self.state.is_started:
                raise KubestepError("it was deleted before its outcome was known.")
            self._create(hook, live)
        if hook.is_awaited:
            self.state.is_started = True
            self._save()
            self._await(hook)
        self.state.succeeded, self.state.is_started = self.state.succeeded + 1, False
        self.state.turn_began_at = time.time()

    def _wait_or_fail(self, error: TransientError) -> None:
        is_homeless = isinstance(error, DyingHomeError) or (
            isinstance(error, MissingError) and error.kind == "Namespace"
        )
        if is_homeless and self._event.endswith("-delete"):
            return self._fail("its Namespace has been deleted.", is_tolerated=True)
        if time.time() < self._limit(error):
            self._driver.refresh()
            raise TransientError(f"the {self._event} hook: {error}") from None
        waited = time.time() - self.state.turn_began_at
        return self._fail(f"{str(error).rstrip('.')}. Gave up after {waited:.0f} s.")

    def _catch_up(self) -> bool:
        """True if a second invocation of this step has come further. Its state is then taken."""
        stored = self._store.find(self._key, EventState)
        if stored is None or stored.position <= self.state.position:
            return False
        self._stored, self.state = stored, stored.model_copy()
        return True

    def _await(self, hook: Hook) -> None:
        """Readiness explains a wait best, but it also accepts a Job that is only suspended."""
        check = _check_of(hook)
        has_ended = annotations_of(hook.object).get(WAIT) or _HAS_ENDED[hook.identity.kind]
        for rule in (None, has_ended):
            verdict = self._driver.health(check.model_copy(update={"wait_rule": rule}))
            if verdict.is_last_try:
                self._log_keeper.keep([check])
            if verdict.state == "waiting":
                raise TransientError(verdict.reason)
            if verdict.state == "failed":
                raise KubestepError(verdict.reason)

    def _declaration_of(self, hook: Hook, live: Object | None) -> Entry | None:
        """Returns the release's entry, if the hook is a copy of an object that it declares."""
        entry = self._records.intended().get(hook.identity)
        if hook.is_awaited or not (entry and is_templated(entry.object, self._chart)):
            return None
        is_yet_to_go = self._event == "pre-delete" and live and Ownership.of(live).claims
        return entry if is_yet_to_go or not entry.leaving else None

    def _rewrite(self, hook: Hook, live: Object | None, entry: Entry) -> None:
        """Writes the copy in place and with the claims, so that the object stays the release's."""
        if self._event.startswith("post-"):
            return  # The release declares the last copy, which is there by now.
        if live and is_terminating(live):
            raise TransientError("it is being deleted")
        body = marked(adaptations.plain_body(as_helms(hook.object, self._chart)), entry)
        try:
            self._driver.write(body, live)
        except InvalidError:
            if not (live and hook.is_deleted("before-hook-creation")):
                raise
            if not self._may_delete(hook, live):
                raise
            self._driver.delete(live)
            raise TransientError("it cannot be changed in place, and is being replaced") from None

    def _create(self, hook: Hook, live: Object | None) -> None:
        """A Job of an earlier run has to go whatever its policy, or it could not run again."""
        if live and (
            refusal := refusal_of(hook, live, self._chart, self._run.leg.settings.take_ownership)
        ):
            raise KubestepError(refusal)
        if live and Ownership.of(live).claims and not is_templated(live, self._chart):
            return  # A manifest declares it too, so it serves as it is.
        is_renewed = hook.is_awaited or hook.is_deleted("before-hook-creation")
        if live and is_renewed and not is_terminating(live) and self._may_delete(hook, live):
            self._driver.delete(live)
            live = self._driver.find(hook.object)
            if live and not is_terminating(live):
                raise TransientError("it was made again by someone else")
        if live and is_terminating(live):
            raise TransientError("the one from an earlier run is being deleted")
        body, marks = (
            hook.object,
            {OWNER: self._chart.helm_release, RUN: self._mark_of(self.state.succeeded)},
        )
        body = adaptations.without_expiry(body) if adaptations.expires(body) else body
        self._driver.write(with_annotations(body, marks), live)

    def _clear_up(self) -> None:
        """Applies the delete policies, and lets the Jobs that stay expire."""
        succeeded = self.state.succeeded
        doomed = deleted_afterwards(self._hooks, succeeded)
        expiring = [h for h in self._hooks[: succeeded + 1] if adaptations.expires(h.object)]
        for hook in (*doomed, *(hook for hook in expiring if hook not in doomed)):
            try:
                self._dispose_of(hook, is_doomed=hook in doomed)
            except SupersededError:
                raise
            except (KubestepError, TransientError) as error:
                if isinstance(error, TransientError) and time.time() < self._limit(error):
                    raise TransientError(str(error)) from None
                self._reporter.warn(hook.identity, f"this hook was left behind: {error}")

    def _dispose_of(self, hook: Hook, *, is_doomed: bool) -> None:
        hook, live = self._look_at(hook)
        is_ours = any(self._is_ours(live, turn) for turn in range(len(self._hooks)))
        if live is None or not is_ours or is_terminating(live):
            return
        if not is_doomed:
            expiry, version = adaptations.expiry_of(hook.object), hook.object["apiVersion"]
            self._driver.let_expire(
                Check(identity=hook.identity, api_version=version, expiry=expiry)
            )
        elif self._may_delete(hook, live):
            self._driver.delete(live)

    def _look_at(self, hook: Hook) -> tuple[Hook, Object | None]:
        """Its kind may be served only now, and so show whether it has a namespace."""
        (obj,) = self._driver.place([hook.object], self._chart.namespace, set())
        return hook.model_copy(update={"object": obj}), self._driver.find(obj)

    def _credit_writes(self) -> None:
        if self._run.leg.chart_after and any(hook.is_awaited for hook in self._hooks):
            objects = {i: entry.object for i, entry in self._records.staying().items()}
            objects.setdefault(Identity.of(home := namespace_for(self._chart)), home)
            in_cluster = (obj for i, obj in objects.items() if i.group != ADDON_GROUP)
            credit_to_hooks(self._driver, in_cluster, self.state.began_at)

    def _mark_of(self, turn: int) -> str:
        """A chart may print one hook twice, and each copy has its turn."""
        return f"{self._mark}-{turn}"

    def _is_ours(self, live: Object | None, turn: int) -> bool:
        return live is not None and annotations_of(live).get(RUN) == self._mark_of(turn)

    def _may_delete(self, hook: Hook, live: Object) -> bool:
        """No policy takes a bound volume, an occupied Namespace or what is marked to be kept."""
        if hook.is_awaited:
            return True
        return delete_mode(live) != "keep" and not self._driver.objection(live, set(), None)

    def _limit(self, error: TransientError) -> float:
        """Going back, an event gets a quarter of the time, and leaves the rest for the objects."""
        state, limit = self.state, self._run.pointer.deadline - _MARGIN_SECONDS
        if self._goes_back:
            limit = state.began_at + min(self._run.spec.timeout, limit - state.began_at) / 4
        if error.patience and not state.is_started:
            limit = min(limit, state.turn_began_at + error.patience)
        return limit

    def _fail(self, cause: str, *, is_tolerated: bool = False) -> None:
        self.state.failure = self._scrubber.scrub(f"the {self._event} hook failed: {cause}")
        self.state.is_tolerated = is_tolerated or self._goes_back
        hook = self._hooks[self.state.succeeded]
        if self.state.is_started and self._log_keeper.keep([_check_of(hook)]):
            self.state.failure = self._log_keeper.with_hint(self.state.failure)

    def _save(self) -> None:
        if self.state != self._stored:
            self._store.write(self._key, self.state)
            self._stored = self.state.model_copy()


def _check_of(hook: Hook) -> Check:
    return Check(identity=hook.identity, api_version=hook.object["apiVersion"])
