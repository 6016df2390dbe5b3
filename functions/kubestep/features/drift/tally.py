"""Stores what Survey found, and adds a batch to the round's totals.

It counts from the stored checks, so a release that was busy this time keeps its last result, and
the alarm stays as it was.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from kubestep.features.drift.check import is_busy_since
from kubestep.features.drift.round_state import Round, Totals
from kubestep.features.drift.rounds import PARALLEL_READS, Watched, drifted_among, watched
from kubestep.store.bucket import Store, drift_key
from kubestep.store.names import Release

# Keeps the execution's state small, however many releases there are.
_MOST_NAMED = 100


def tally(store: Store, state: Round) -> Totals:
    """Returns the totals with this batch. It gives the same when it is repeated."""
    since, totals = state.batch.listed_at, state.totals.model_copy(deep=True)
    with ThreadPoolExecutor(PARALLEL_READS) as pool:
        recorded = pool.map(partial(_recorded, store, state), range(len(state.batch.releases)))
    for each in filter(None, recorded):
        totals.counts["releases"] += 1
        for name, names, applies in (
            ("drifted", totals.drifted, each.check.objects),
            ("mended", totals.mended, each.was_mended_since(since)),
            ("unchecked", totals.unchecked, each.went_unchecked_since(since)),
        ):
            totals.counts[name] += bool(applies)
            if applies and len(names) < _MOST_NAMED:
                names.append("/".join(each.release))
    return totals


def without_the_mended(store: Store, totals: Totals) -> Totals:
    """Returns the totals less the drift that has been set back since its batch was counted."""
    releases = (Release(*name.split("/", 1)) for name in totals.drifted)
    left = ["/".join(each) for each in drifted_among(store, releases)]
    count = totals.counts["drifted"] - len(totals.drifted) + len(left)
    return totals.model_copy(update={"drifted": left, "counts": totals.counts | {"drifted": count}})


def _recorded(store: Store, state: Round, place: int) -> Watched | None:
    """A run or another check may have come since the survey, which then proves nothing."""
    since, findings, run = state.batch.listed_at, state.findings, state.execution.rpartition(":")[2]
    found = watched(store, state.batch.releases[place].key)
    if found is None or found.head.committed is None:
        return found
    if found.check.tried_at >= since or is_busy_since(found.head, since):
        return found
    if place in findings.confirmed:
        check = found.check.confirmed(run, found.head, since)
    elif place in findings.errors:
        check = found.check.failed(run, findings.errors[place], since)
    else:
        return found
    store.write(drift_key(found.release), check)
    return found._replace(check=check)
