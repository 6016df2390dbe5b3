"""The Finish step commits the revision or the failure, tidies up, and answers CloudFormation.

The answer comes last of all, so that a success is never reported before it is on record.
"""

import time
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine.finish.closer import Closer
from kubestep.engine.finish.finisher import Finisher
from kubestep.engine.finish.output import execution_output
from kubestep.engine.harness.invocation import Invocation
from kubestep.engine.harness.telemetry import observed
from kubestep.engine.requests import cloudformation
from kubestep.inputs.request import Request
from kubestep.model.errors import KubestepError, TransientError
from kubestep.run.plan import Outcome
from kubestep.store.bucket import RunKeys, Store, open_store
from kubestep.wiring import kinds

_PATIENCE_SECONDS = 15


@observed("Finish")
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    """Ends the run, and returns the execution's output."""
    invocation = Invocation.of(event)
    with invocation.waiting_out():
        return _finish(invocation, open_store())


def _finish(invocation: Invocation, store: Store) -> dict[str, Any]:
    pointer, keys = invocation.pointer(has_failed=True), RunKeys(invocation.run)
    store.prefetch(keys.outcome, keys.spec if pointer.deadline else None)
    request = store.find(keys.request, Request)
    # Begin may have refused an operator's input, or a name that an earlier run had.
    if request is None or not (pointer.release or request.received_at == invocation.started_at):
        refusal = Outcome(run=pointer.run, execution=invocation.execution, succeeded=False)
        refusal.causes = list(pointer.causes.values())
        return execution_output(refusal, "")
    closer = Closer(store, request, pointer.run, invocation.execution)
    finisher = kinds.finisher_for(request)(closer, pointer)
    if outcome := store.find(keys.outcome, Outcome):
        closer.sweep()
    else:
        outcome = _end(finisher, invocation.waits_until)
    # Nothing is written after the answer, so only a death at this very line could repeat it.
    if outcome.answered_by == "Finish":
        cloudformation.answer(request, outcome)
    return finisher.output(outcome)


def _end(finisher: Finisher, waits_until: float) -> Outcome:
    """If the store stays out of reach, saying so is better than leaving the stack to wait."""
    give_up_at = min(time.time() + _PATIENCE_SECONDS, finisher.closer.request.stop_at)
    while True:
        try:
            return finisher.end()
        except (TransientError, KubestepError) as error:
            if isinstance(error, TransientError) and give_up_at < time.time() < waits_until - 1:
                raise
            if isinstance(error, KubestepError) or time.time() > give_up_at:
                return finisher.unrecorded(error)
            time.sleep(1)
