"""The state of a drift round, and what it has to know of a release: its head and its last check.

A round takes the releases a batch at a time, so no step and no state grows with their number. A
damaged file stops no round. Its release is checked all the same, and counts as unchecked.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from kubestep.engine.harness.telemetry import logger
from kubestep.features.drift.check import DriftCheck, is_busy_since
from kubestep.model.errors import KubestepError
from kubestep.model.stored import Stored
from kubestep.run.spec import Cluster
from kubestep.store.bucket import Store, drift_key
from kubestep.store.head import Head
from kubestep.store.names import Release

# With the longest names, and a cluster for each release, a round's state still fits in 256 kB.
BATCH_SIZE = 32
_PARALLEL_READS = 16


class Listed(Stored):
    """One release of a batch."""

    cluster: str
    release: str
    mend: bool = False
    access: int | None = None
    """Which of the batch's `clusters` to survey it on. None if it needs a check of its own."""

    @property
    def key(self) -> Release:
        """The release, as the store names it."""
        return Release(self.cluster, self.release)


class Batch(Stored):
    """The releases that a round is at."""

    listed_at: float
    releases: list[Listed]
    clusters: list[Cluster]
    last: Release | None
    """The next batch starts after this one. None if there is no other."""


class Findings(Stored):
    """What Survey says of a batch. It names releases by their place, and holds no live value."""

    confirmed: list[int] = []
    """These are just as their last check found them."""
    errors: dict[int, str] = {}
    """Why these could not be looked at."""
    due: list[Listed] = []
    """These need a check of their own."""


class Totals(Stored):
    """The count over the batches so far, and the first names in each state."""

    counts: dict[str, int] = {"releases": 0, "drifted": 0, "mended": 0, "unchecked": 0}
    drifted: list[str] = []
    mended: list[str] = []
    unchecked: list[str] = []


class Round(Stored):
    """All that passes between a round's states. It is in the history, so it holds no secret."""

    execution: str
    batch: Batch
    totals: Totals = Totals()
    findings: Findings = Findings()


class Watched(NamedTuple):
    """A release that the round checks."""

    release: Release
    head: Head
    check: DriftCheck

    def was_mended_since(self, moment: float) -> bool:
        """True if a mend of it has succeeded since then."""
        return any(mend.succeeded and mend.ended_at > moment for mend in self.head.mends)

    def went_unchecked_since(self, moment: float) -> bool:
        """True if its last check failed, or it has had none since then and no run is the cause."""
        is_missed = self.check.tried_at < moment and not is_busy_since(self.head, moment)
        return is_missed or bool(self.check.error)


@contextmanager
def left_to_its_check(listed: Listed) -> Iterator[None]:
    """Keeps one release's trouble from its batch. Its own check will meet that too, and report."""
    try:
        yield
    except Exception as error:
        # The error's text may quote a secret.
        logger.info("Left to its check", release=listed.release, cause=type(error).__name__)


def is_watched(head: Head) -> bool:
    """True if the release has a revision, and does not ignore drift."""
    return head.committed is not None and head.committed.settings.on_drift != "ignore"


def watched(store: Store, release: Release) -> Watched | None:
    """Returns the release with its last check, or None if no round checks it."""
    try:
        if not is_watched(head := store.head(release)):
            return None
        return Watched(release, head, store.find(drift_key(release), DriftCheck) or DriftCheck())
    except KubestepError as error:
        empty = Head(cluster=release.cluster, release=release.name)
        return Watched(release, empty, DriftCheck(error=str(error)))


def count_drifted(store: Store) -> int:
    """Returns how many watched releases had drifted at their last check."""
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        return sum(pool.map(partial(has_drifted, store), store.releases()))


def has_drifted(store: Store, release: Release) -> bool:
    """True if the release is watched, and had drifted at its last check."""
    try:
        check = store.find(drift_key(release), DriftCheck)
        return bool(check and check.objects) and is_watched(store.head(release))
    except KubestepError:
        return False
