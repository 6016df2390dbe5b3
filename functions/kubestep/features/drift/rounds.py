"""Reads what a drift round has to know of a release: its head and its last check.

A damaged file stops no round. Its release is checked all the same, and counts as unchecked.
"""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress
from typing import NamedTuple

from kubestep.features.drift.check import DriftCheck, is_busy_since
from kubestep.model.errors import KubestepError
from kubestep.store.bucket import Store, drift_key
from kubestep.store.head import Head
from kubestep.store.names import Release

PARALLEL_READS = 16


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


def drifted_among(store: Store, releases: Iterable[Release]) -> list[Release]:
    """Returns those that are watched, and had drifted at their last check."""
    listed = list(releases)
    with ThreadPoolExecutor(PARALLEL_READS) as pool:
        return list(compress(listed, pool.map(partial(_has_drifted, store), listed)))


def _has_drifted(store: Store, release: Release) -> bool:
    try:
        check = store.find(drift_key(release), DriftCheck)
        return bool(check and check.objects) and is_watched(store.head(release))
    except KubestepError:
        return False
