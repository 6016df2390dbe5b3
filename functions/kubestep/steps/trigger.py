"""Takes CloudFormation's request, puts it where only the workflow can read it, and starts a run."""

import json
import time
from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext
from botocore.exceptions import ClientError

from kubestep import aws, cloudformation, settings
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.plan import Outcome
from kubestep.model.request import Request
from kubestep.runtime.run import open_store
from kubestep.runtime.telemetry import logger, observed
from kubestep.store import RunKeys

_ATTEMPTS = 3


@observed("Trigger")
def handler(event: dict[str, Any], _: LambdaContext) -> None:
    run = cloudformation.run_name(event)
    request = cloudformation.read_request(event, time.time())
    logger.append_keys(release=request.release_name, run=run)
    try:
        _start(run, request)
    except (KubestepError, TransientError) as error:
        if _has_started(run):
            return
        cause = f"The run could not be started. {error}"
        logger.error(cause)
        outcome = Outcome(
            run=run, execution="", succeeded=False, causes=[cause], aftermath="Nothing was changed."
        )
        cloudformation.answer(request, outcome)


def _start(run: str, request: Request) -> None:
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            open_store().write_once(RunKeys(run).request, request)
            return _start_execution(run, request)
        except TransientError:
            if not attempts_left:
                raise
            time.sleep(1)
    return None


def _start_execution(run: str, request: Request) -> None:
    with aws.explained("Step Functions"):
        try:
            aws.client("stepfunctions").start_execution(
                stateMachineArn=settings.state_machine_arn(),
                name=run,
                input=json.dumps({"run": run, "release": request.release_name}),
            )
        except ClientError as error:
            if aws.code_of(error) != "ExecutionAlreadyExists":
                raise
    logger.info("Started")


def _has_started(run: str) -> bool:
    """The reply to a start may have been lost, and then the run will give the answer."""
    machine = settings.state_machine_arn().replace(":stateMachine:", ":execution:")
    try:
        with aws.explained("Step Functions"):
            aws.client("stepfunctions").describe_execution(executionArn=f"{machine}:{run}")
    except (KubestepError, TransientError):
        return False
    return True
