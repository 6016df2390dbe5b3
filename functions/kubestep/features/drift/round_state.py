"""What passes between the states of a drift round.

A round takes the releases a batch at a time, so no step and no state grows with their number.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from kubestep.engine.harness.telemetry import logger
from kubestep.model.stored import Stored
from kubestep.run.spec import Cluster
from kubestep.store.names import Release

# With the longest names, and a cluster for each release, a round's state still fits in 256 kB.
BATCH_SIZE = 32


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


@contextmanager
def left_to_its_check(listed: Listed) -> Iterator[None]:
    """Keeps one release's trouble from its batch. Its own check will meet that too, and report."""
    try:
        yield
    except Exception as error:
        # The error's text may quote a secret.
        logger.info("Left to its check", release=listed.release, cause=type(error).__name__)
