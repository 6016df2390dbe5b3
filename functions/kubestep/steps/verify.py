"""Waits for what the next wave needs, and after the last wave for everything and the outputs."""

import time
from typing import NamedTuple

from kubestep.model.errors import KubestepError, SkippableError, TransientError
from kubestep.model.identity import Identity, Reference
from kubestep.model.plan import Check, Result
from kubestep.model.pointer import Pointer
from kubestep.model.record import OutputSource
from kubestep.runtime.batches import Batches
from kubestep.runtime.outputs import check_outputs_fit, read_output
from kubestep.runtime.run import Run
from kubestep.runtime.step import step


class _Output(NamedTuple):
    name: str
    source: OutputSource

    @property
    def identity(self) -> Identity:
        return Identity("", f"Outputs.{self.name}", "", "")


@step("Verify")
def handler(run: Run) -> Pointer:
    pointer, schedule = run.pointer, run.schedule
    is_last = pointer.wave == len(schedule.waves) - 1
    outputs = [_Output(*item) for item in run.policy.settings.outputs.items()] if is_last else []
    layers: list[list[Check | _Output]] = [[*schedule.waves[pointer.wave].checks], [*outputs]]

    def attempt(item: Check | _Output) -> None:
        return _check(run, item) if isinstance(item, Check) else read_output(run, *item)

    batches = Batches(run, layers, attempt, lambda item: item.identity, awaits_readiness=True)
    if unfinished := batches.work():
        return unfinished
    if not is_last:
        deletes = schedule.deletes_before(pointer.wave + 1)
        return pointer.then(
            "DeleteImmutable" if deletes else "Apply",
            wave=pointer.wave + 1,
            wave_began_at=time.time(),
        )
    if outputs and not run.policy.carry_on:
        check_outputs_fit(run)
    return pointer.then("Prune" if schedule.removals or schedule.expiring else "Finish")


def _check(run: Run, check: Check) -> None:
    subject, awaited = "", check
    if check.reference is not None:
        subject = f"depends on {check.reference}, which "
        reference = Reference.parse(check.reference)
        driver = run.drivers.named(reference)
        live = driver.look_up(reference, check.identity.namespace or run.policy.settings.namespace)
        if live is None and run.policy.skips_outside_changes:
            raise SkippableError(f"{subject}does not exist", run.charter.patience_before_skipping)
        if live is None:
            raise TransientError(f"{subject}does not exist")
        if (own := driver.check_for(live)) is None:
            return
        subject = f"{subject}is not ready: "
        awaited = own.model_copy(update={"reference": check.reference})
    verdict = run.drivers.of(awaited.identity).health(awaited)
    if verdict.state == "waiting":
        raise TransientError(subject + verdict.reason)
    if verdict.state == "failed":
        raise KubestepError(subject + verdict.reason)
    if verdict.reason and check.reference is None:
        run.note(Result(identity=check.identity, effect="unchanged", warnings=[verdict.reason]))
