"""Answers for runs that no Catch can see: aborted, timed out, or dead of a runtime error."""

import time
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep import aws, cloudformation
from kubestep.model import conclusion
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.head import Head
from kubestep.model.plan import Outcome
from kubestep.model.request import Request
from kubestep.model.stored import Document
from kubestep.runtime.closing import Closing
from kubestep.runtime.run import open_store
from kubestep.runtime.telemetry import logger, observed
from kubestep.store import RunKeys

# The error of the Fail state that comes after Finish has answered.
_ANSWERED = "Kubestep.RunFailed"
_ENDINGS = {"ABORTED": "was stopped", "TIMED_OUT": "timed out", "FAILED": "died"}


@observed("Watchdog")
def handler(event: dict[str, Any], _: LambdaContext) -> None:
    detail, store = event["detail"], open_store()
    execution, run = detail["executionArn"], detail["name"]
    error = detail.get("error") or (_error_of(execution) if detail["status"] == "FAILED" else "")
    if detail["status"] not in _ENDINGS or (detail["status"], error) == ("FAILED", _ANSWERED):
        return
    keys = RunKeys(run)
    request = store.find(keys.request, Request)
    if request is None or store.find(keys.answered, Document):
        return
    logger.append_keys(release=request.release_name, run=run)
    outcome = store.find(keys.outcome, Outcome)
    if outcome is None:
        cause = f"The execution {_ENDINGS[detail['status']]}{f' ({error[:200]})' if error else ''}."
        outcome = _close(
            Closing(store, request, run, execution), cause, detail["status"] != "FAILED"
        )
    cloudformation.answer(request, outcome)
    store.write(keys.answered, Document())


def _error_of(execution: str) -> str:
    with aws.explained("Step Functions"):
        return str(
            aws.client("stepfunctions").describe_execution(executionArn=execution).get("error", "")
        )


def _close(closing: Closing, cause: str, step_may_be_running: bool) -> Outcome:
    outcome = closing.outcome(succeeded=False, causes=[cause])

    def close(head: Head) -> Outcome:
        if head.ended(closing.run):
            return closing.as_recorded(head)
        if head.is_locked_by(closing.run) and step_may_be_running:
            head.break_lock(time.time())
        outcome.aftermath = conclusion.aftermath(
            None, None, left_unfinished=head.unfinished is not None
        )
        outcome.revision = head.current
        closing.record(head, outcome)
        return outcome

    before = head = None
    try:
        if closing.is_recorded:
            before = closing.store.head(closing.request.release)
            head, outcome = closing.store.change_head(closing.request.release, close)
    except (KubestepError, TransientError) as error:
        outcome.causes.append(f"The run could not be recorded. {error}")
    outcome.by_watchdog = True
    outcome = closing.publish(
        outcome, restore_failed=bool(head and head.unfinished and not head.lock)
    )
    if head or not closing.is_recorded:
        closing.sweep(before, head, None)
    return outcome
