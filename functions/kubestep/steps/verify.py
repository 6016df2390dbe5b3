"""Waits for what the next wave needs, and after the last wave for everything and the outputs."""

import time
from typing import NamedTuple

from kubestep import cloudformation
from kubestep.model import jsonpath
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.identity import Identity, Reference
from kubestep.model.kinds import SECRET
from kubestep.model.plan import Check, Report, Result
from kubestep.model.pointer import Pointer
from kubestep.model.record import OutputSource
from kubestep.model.request import Request
from kubestep.runtime.batches import Batches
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
        return _check(run, item) if isinstance(item, Check) else _read(run, item)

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
    if outputs:
        _check_outputs_fit(run)
    return pointer.then("Prune" if schedule.removals or schedule.expiring else "Finish")


def _check(run: Run, check: Check) -> None:
    subject, awaited = "", check
    if check.reference is not None:
        subject = f"depends on {check.reference}, which "
        reference = Reference.parse(check.reference)
        driver = run.drivers.named(reference)
        live = driver.look_up(reference, check.identity.namespace or run.policy.settings.namespace)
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


def _read(run: Run, output: _Output) -> None:
    reference = Reference.parse(output.source.object)
    live = run.drivers.named(reference).look_up(reference, run.policy.settings.namespace)
    if live is None:
        raise TransientError(f"{reference} does not exist")
    if Identity.of(live).group_kind == SECRET:
        raise KubestepError("a Secret cannot be an output, since CloudFormation shows outputs.")
    if not (value := jsonpath.parse(output.source.json_path).render(live)):
        raise TransientError(f"{reference} has no value at {output.source.json_path}")
    if run.redactor().finds(value):
        raise KubestepError("its value holds a secret, and CloudFormation shows outputs.")
    run.report.outputs[output.name] = value


def _check_outputs_fit(run: Run) -> None:
    """Before Prune, so that a run which cannot answer has deleted nothing."""
    outputs: dict[str, str] = {}
    if len(run.report.outputs) < len(run.policy.settings.outputs):
        for number in range(run.pointer.reports):
            outputs |= run.store.read(run.keys.report(number), Report).outputs
    request = run.store.read(run.keys.request, Request)
    cloudformation.check_outputs_fit(request, run.charter.number, outputs | run.report.outputs)
