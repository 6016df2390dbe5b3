"""Reads the values that CloudFormation shows as a resource's attributes."""

from kubestep import cloudformation
from kubestep.model import adaptations, jsonpath, managers
from kubestep.model.errors import KubestepError, SkippableError, TransientError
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
    if live is None:
        _fall_back(run, name, source)
    elif value := _value_of(run, live, source):
        run.report.outputs[name] = value
    else:
        raise TransientError(f"{reference} has no value at {source.json_path}")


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


def _fall_back(run: Run, name: str, source: OutputSource) -> None:
    """The earlier value stands if the object is missing, and the run cannot bring it back."""
    reference, policy = Reference.parse(source.object), run.policy
    own = {entry.identity: entry.object for entry in run.intent.entries if not entry.leaving}
    identity = reference.among(list(own), policy.settings.namespace)
    has_expired = identity is not None and adaptations.expires(own[identity])
    earlier = run.head.revision(policy.undo_after) or run.charter.base
    is_alike = earlier and earlier.settings.outputs.get(name) == source
    value = earlier.outputs.get(name) if earlier and is_alike else None
    if not (value and (has_expired or policy.carry_on or policy.skips_outside_changes)):
        raise TransientError(f"{reference} does not exist")
    # A later look that finds the object overwrites this.
    run.report.outputs[name] = value
    # Apply has already reported an object of the release's own that did not come back.
    if identity is None:
        message = f"{reference} does not exist, so the earlier value stands."
        raise SkippableError(message, run.charter.patience_before_skipping)


def check_outputs_fit(run: Run) -> None:
    """Before Prune, so that a run which cannot answer has deleted nothing."""
    outputs: dict[str, str] = {}
    if len(run.report.outputs) < len(run.policy.settings.outputs):
        for number in range(run.pointer.reports):
            outputs |= run.store.read(run.keys.report(number), Report).outputs
    request = run.store.read(run.keys.request, Request)
    cloudformation.check_outputs_fit(request, run.charter.number, outputs | run.report.outputs)
