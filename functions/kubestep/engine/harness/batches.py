"""Works through a step's items: batches in turn, and each batch's items in parallel.

An item that has to wait is tried again, first within the invocation and then after a Wait state.
The pointer says where to go on, so no step ever has to outlast Lambda's limit.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import chain
from typing import Generic, Protocol, TypeVar

from kubestep.engine.harness.reporter import INTERIM_SECONDS, Reporter
from kubestep.engine.harness.run import Run
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.model.errors import KubestepError, SkippableError, SupersededError, TransientError
from kubestep.model.objects.identity import Identity
from kubestep.run.driver import PARALLEL_REQUESTS
from kubestep.run.pointer import Pointer, Progress


class Item(Protocol):
    """Anything that a step works on, named by the object that it concerns."""

    @property
    def identity(self) -> Identity:
        """The object that a failure is reported for."""


T = TypeVar("T", bound=Item)
_Outcome = TransientError | bool
"""True if the item is settled, and False if there was no time to try it."""

# The pointer lists a batch's pending items, so batches have to be small.
_BATCH_SIZE = 500
# Most things are ready within this, and a Wait state costs three transitions.
_WATCH_SECONDS = 5
_FEW = 4
_SHORTEST_WRITE_PATIENCE, _SHORTEST_READY_PATIENCE = 10, 60


class Batches(Generic[T]):
    """One invocation's work.

    `attempt` raises TransientError to be called again, and KubestepError to fail its item.
    `before_retry` runs between two rounds.
    """

    def __init__(
        self,
        run: Run,
        reporter: Reporter,
        scrubber: Scrubber,
        layers: Sequence[Sequence[T]],
        attempt: Callable[[T], None],
        *,
        before_retry: Callable[[], None],
        awaits_readiness: bool,
        may_carry_on: bool,
    ) -> None:
        self._run, self._reporter, self._scrubber = run, reporter, scrubber
        self._attempt, self._before_retry = attempt, before_retry
        self._carries_on = run.leg.rights.carries_on
        self._stops_at_failure = not (self._carries_on and may_carry_on)
        self._awaits_readiness = awaits_readiness
        self._batches = [
            layer[start : start + _BATCH_SIZE]
            for layer in layers
            for start in range(0, len(layer), _BATCH_SIZE)
        ]
        self._progress = run.pointer.progress.model_copy()

    def work(self) -> Pointer | None:
        """Returns None once all is done, or else the pointer that pauses or fails the step."""
        run = self._run
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            while self._progress.batch < len(self._batches):
                wake_at = self._round(pool)
                if self._reporter.has_failures and self._stops_at_failure:
                    return run.pointer.failed()
                if (stop := self._pause(wake_at)) is not None:
                    return stop
        return None

    def _round(self, pool: ThreadPoolExecutor) -> float:
        """Try what is pending. Returns when the first of those that remain is to be given up."""
        progress, batch = self._progress, self._batches[self._progress.batch]
        indexes = range(len(batch)) if progress.pending is None else progress.pending
        queue = deque(index for index in indexes if index < len(batch))
        threads = range(min(PARALLEL_REQUESTS, len(queue)))
        shares = [pool.submit(self._drain, batch, queue) for _ in threads]
        self._reporter.share_progress()
        while wait(shares, INTERIM_SECONDS).not_done:
            self._reporter.share_progress()
        outcomes = sorted(chain.from_iterable(share.result() for share in shares))
        now, pending, limits, waiting = time.time(), [], [], []
        since, skips = progress.waiting_since or now, False
        for index, outcome in outcomes:
            if isinstance(outcome, TransientError):
                if now >= (limit := self._limit(since, outcome)):
                    self._give_up(batch[index], outcome, now - since)
                    skips = skips or isinstance(outcome, SkippableError)
                    continue
                limits.append(limit)
                waiting.append((batch[index].identity, outcome))
            if outcome is not True:
                pending.append(index)
        self._run.pointer.skips += skips
        self._progress = Progress(batch=progress.batch + 1)
        if pending:
            self._progress = Progress(batch=progress.batch, pending=pending)
        if waiting:
            (identity, reason), more = waiting[0], len(waiting) - 1
            self._progress.waiting_since = since
            self._progress.waiting_for = f"{identity}: {reason}" + (
                f" (and {more} more)" if more else ""
            )
        return min(limits, default=math.inf)

    def _drain(self, batch: Sequence[T], queue: deque[int]) -> list[tuple[int, _Outcome]]:
        """One thread's share. A future for each item would cost more than most items do."""
        outcomes: list[tuple[int, _Outcome]] = []
        while True:
            try:
                index = queue.popleft()
            except IndexError:
                return outcomes
            outcomes.append((index, self._try(batch[index])))

    def _try(self, item: T) -> _Outcome:
        if self._run.should_pause():
            return False
        try:
            self._attempt(item)
        except TransientError as error:
            return error
        except SupersededError:
            raise
        except KubestepError as error:
            self._reporter.fail(item.identity, str(error), unready=self._awaits_readiness)
        return True

    def _limit(self, since: float, error: TransientError) -> float:
        run = self._run
        limit = min(run.pointer.deadline, since + (error.patience or math.inf))
        if not self._carries_on:
            return limit
        # One stuck object must leave time for the rest to be restored.
        floor = _SHORTEST_READY_PATIENCE if self._awaits_readiness else _SHORTEST_WRITE_PATIENCE
        share = min(max(run.spec.timeout, floor), (run.pointer.deadline - since) / 2)
        # Past the deadline nothing is waited for, but a conflict still gets its second try.
        return max(min(limit, since + share), since + 0.5)

    def _give_up(self, item: T, error: TransientError, waited: float) -> None:
        identity = item.identity
        if isinstance(error, SkippableError):
            return self._reporter.warn(identity, str(error), falls_short=not self._awaits_readiness)
        reason = f"{str(error).rstrip('.')}. Gave up after {waited:.0f} s."
        return self._reporter.fail(identity, reason, unready=self._awaits_readiness)

    def _pause(self, give_up_at: float) -> Pointer | None:
        run, progress, now = self._run, self._progress, time.time()
        if progress.batch == len(self._batches):
            return None
        waited = now - (progress.waiting_since or now)
        if progress.waiting_since is None and now > run.pointer.deadline and not self._carries_on:
            return run.pointer.failed(f"Time ran out in {run.pointer.next}: raise TimeoutSeconds.")
        if run.should_pause() or waited > _WATCH_SECONDS:
            progress.waiting_for = self._scrubber.scrub(progress.waiting_for)
            return run.pointer.paused(progress, now, give_up_at)
        if progress.waiting_since is not None:
            # Half of the last pause is lost on average, and a few objects are cheap to look at.
            is_few = len(progress.pending or ()) <= _FEW
            time.sleep(0.01 + waited / 32 if is_few else 0.03 + waited / 8)
            self._before_retry()
        return None
