"""Reads the values that CloudFormation shows as a resource's attributes."""

from kubestep import cloudformation
from kubestep.model import adaptations, jsonpath, managers
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.identity import Identity, Object, Reference
from kubestep.model.kinds import SECRET
from kubestep.model.ownership import Ownership
from kubestep.model.plan import Report
from kubestep.model.record import OutputSource
from kubestep.model.request import Request
from kubestep.runtime.ledger import Ledger
from kubestep.runtime.run import Run


def read_output(run: Run, name: str, source: OutputSource) -> None:
    reference = Reference.parse(source.object)
    live = run.drivers.named(reference).look_up(reference, run.policy.settings.namespace)
    value = _value_of(run, live, source) if live else _value_before_expiry(run, name, source)
    if not value:
        lack = f"has no value at {source.json_path}" if live else "does not exist"
        raise TransientError(f"{reference} {lack}")
    run.report.outputs[name] = value


def _value_of(run: Run, live: Object, source: OutputSource) -> str:
    identity = Identity.of(live)
    if identity.group_kind == SECRET:
        raise KubestepError("a Secret cannot be an output, since CloudFormation shows outputs.")
    value = jsonpath.parse(source.json_path).render(live)
    # Reading the records of those who wrote the object makes their secrets known.
    ledger = run.shared(Ledger)
    writers = {*Ownership.of(live).claims, *managers.patchers_of(live, ledger.starting_with)}
    ledger.staying(writers - {run.release}, identity)
    if run.redactor().finds(value):
        raise KubestepError("its value holds a secret, and CloudFormation shows outputs.")
    return value


def _value_before_expiry(run: Run, name: str, source: OutputSource) -> str:
    """A Job that has expired is not run again, so what was read from it stands."""
    reference = Reference.parse(source.object)
    staying = (entry for entry in run.intent.entries if not entry.leaving)
    expiring = [entry.identity for entry in staying if adaptations.expires(entry.object)]
    is_spent = reference.among(expiring, run.policy.settings.namespace) is not None
    earlier = run.head.revision(run.policy.undo_after) or run.charter.base
    if is_spent and earlier and earlier.settings.outputs.get(name) == source:
        return earlier.outputs.get(name, "")
    return ""


def check_outputs_fit(run: Run) -> None:
    """Before Prune, so that a run which cannot answer has deleted nothing."""
    outputs: dict[str, str] = {}
    if len(run.report.outputs) < len(run.policy.settings.outputs):
        for number in range(run.pointer.reports):
            outputs |= run.store.read(run.keys.report(number), Report).outputs
    request = run.store.read(run.keys.request, Request)
    cloudformation.check_outputs_fit(request, run.charter.number, outputs | run.report.outputs)
