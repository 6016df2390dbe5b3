"""Lists a round's next batch, and does for it what Begin does for one check.

Only a function outside the VPC can describe a cluster and read a secret. A release whose secrets
are not those of its revision is left to a check of its own, so no secret travels in the state.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from kubestep.engine import clusters
from kubestep.features.charts.secrets.current_values import with_current_values
from kubestep.features.drift.round_state import BATCH_SIZE, Batch, Listed, left_to_its_check
from kubestep.features.drift.rounds import is_watched
from kubestep.features.secrets.rotation import with_current_secrets
from kubestep.model.errors import KubestepError, TransientError
from kubestep.run import restarts
from kubestep.run.spec import Cluster
from kubestep.store.bucket import Store
from kubestep.store.head import Revision
from kubestep.store.names import Release
from kubestep.store.record import Target

# Few, since the largest revision takes about 500 MiB to read.
_PARALLEL_READS = 4


class _Login(NamedTuple):
    """What it takes to describe a cluster."""

    cluster: str
    function: str | None
    role_arn: str | None


def next_batch(store: Store, after: Release | None) -> Batch:
    """Returns the watched releases among the next few in the store."""
    listed_at, following = time.time(), list(islice(store.releases(after=after), BATCH_SIZE + 1))
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        found = list(filter(None, pool.map(partial(_listed, store), following[:BATCH_SIZE])))
        logins = list({login for _, login in found if login})
        described = {
            it: to for it, to in zip(logins, pool.map(_cluster, logins), strict=True) if to
        }
    places: dict[_Login | None, int] = {login: place for place, login in enumerate(described)}
    return Batch(
        listed_at=listed_at,
        releases=[each.model_copy(update={"access": places.get(login)}) for each, login in found],
        clusters=list(described.values()),
        last=following[BATCH_SIZE - 1] if len(following) > BATCH_SIZE else None,
    )


def _listed(store: Store, release: Release) -> tuple[Listed, _Login | None] | None:
    listed = Listed(cluster=release.cluster, release=release.name)
    with left_to_its_check(listed):
        head = store.head(release)
        if not (is_watched(head) and (revision := head.committed)):
            return None
        settings = revision.settings
        listed.mend = settings.on_drift == "mend"
        if _is_checked_as_stored(store, revision):
            function = settings.login_function
            return listed, _Login(release.cluster, function, function and settings.role_arn)
    return listed, None


def _is_checked_as_stored(store: Store, revision: Revision) -> bool:
    """False if a secret has been rotated, or a workload has yet to be restarted for that."""
    stored = store.read(revision.key, Target)
    rotated = with_current_secrets(stored, may_wait=True)
    if rotated or with_current_values(store, stored, may_wait=True):
        return False
    entries, is_on = stored.by_identity(), stored.settings.restart_on_change
    has_stamps = restarts.is_wanted(stored)
    return not has_stamps or restarts.stamped(entries, is_on, store.stamp_key) == entries


def _cluster(login: _Login) -> Cluster | None:
    with suppress(KubestepError, TransientError):
        return clusters.describe(*login)
    return None
