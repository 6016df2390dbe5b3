"""What an undo passes over, since someone else has changed it and may never change it back."""

from kubestep.model.annotations import is_patch
from kubestep.model.errors import (
    ARRIVAL_PATIENCE,
    KubestepError,
    MissingError,
    RejectedError,
    SkippableError,
    SupersededError,
)
from kubestep.model.identity import Identity, Object
from kubestep.runtime.run import Run


def excuse(run: Run, declared: Object, error: Exception) -> str | None:
    """The warning, if the run may go on without writing the object."""
    if not run.policy.skips_outside_changes or not _may_come_of_drift(error):
        return None
    if is_patch(declared):
        is_stale = isinstance(error, RejectedError | MissingError)
        return f"its earlier patch was skipped: {error}" if is_stale else None
    if Identity.of(declared) in run.shared(_drifted):
        return f"was skipped, since it had been deleted before the undone change: {error}"
    return None


def skippable(run: Run, warning: str) -> SkippableError:
    """Another resource may be going back too. But the run waits for that only once."""
    patience = min(ARRIVAL_PATIENCE, run.charter.timeout / 4)
    return SkippableError(warning, patience / 20 if run.pointer.has_skipped else patience)


def _may_come_of_drift(error: Exception) -> bool:
    if isinstance(error, RejectedError):
        return error.by == "schema"
    is_refusal = isinstance(error, KubestepError) and not isinstance(error, SupersededError)
    return is_refusal or isinstance(error, MissingError)


def _drifted(run: Run) -> set[Identity]:
    # A restore undoes what is unfinished, and leaves the current revision in force.
    undoes_the_base = not run.policy.carry_on
    return {*run.unfinished.drifted, *(run.base.drifted if undoes_the_base else [])}
