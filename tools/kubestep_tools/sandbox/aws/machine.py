"""Lets tests start, watch and break the state machine.

It also sends the status events that EventBridge would, since the watchdog depends on them.
"""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from kubestep_tools.aws_clients import Clients
from kubestep_tools.sandbox.aws.account import ACCOUNT, REGION
from kubestep_tools.sandbox.aws.lambdas.service import Lambdas
from kubestep_tools.sandbox.aws.template import StateMachine
from kubestep_tools.sandbox.host.relay import Relay
from kubestep_tools.sandbox.host.server import Request, Response

MAX_EVENT_DATA_BYTES = 248 * 1024
CONTROL_PATH = "/_sandbox/executions"


class Machine:
    """The provider's state machine in moto."""

    def __init__(self, machine_arn: str, clients: Clients, moto: Relay, lambdas: Lambdas) -> None:
        self.arn = machine_arn
        self.sends_events = True  # on AWS they are best effort
        self._clients = clients
        self._moto = moto
        self._lambdas = lambdas
        self._wait_scale = 1.0
        self._changed = threading.Condition()
        self.started: list[str] = []  # the executions of all the provider's machines, oldest first
        self._ended: dict[str, list[threading.Event]] = {}  # with the invokes that each end caused

    @property
    def _states(self) -> Any:
        return self._clients.get("stepfunctions")

    def create(self, machine: StateMachine) -> None:
        """Creates one of the provider's state machines."""
        self._states.create_state_machine(
            name=machine.arn.rpartition(":")[2], definition=machine.definition, roleArn=machine.role
        )

    def start(self, input: object, name: str | None = None) -> str:
        """Starts an execution, and returns its ARN."""
        started = self._states.start_execution(
            stateMachineArn=self.arn, input=json.dumps(input), **({"name": name} if name else {})
        )
        return str(started["executionArn"])

    def find(self, part_of_name: str) -> str | None:
        """Returns the ARN of the newest execution whose name holds this text."""
        return next((it for it in reversed(self.started) if part_of_name in it), None)

    def is_idle(self) -> bool:
        """True if every execution has ended."""
        with self._changed:
            return len(self._ended) == len(self.started)

    def wait(self, execution_arn: str, timeout: float = 300) -> dict[str, Any]:
        """Waits until the execution has ended and the watchdog has dealt with that."""
        deadline = time.monotonic() + timeout
        with self._changed:
            ended = self._changed.wait_for(lambda: execution_arn in self._ended, timeout)
        if not ended or not all(
            done.wait(deadline - time.monotonic()) for done in self._ended[execution_arn]
        ):
            raise TimeoutError(
                f"{execution_arn} was not over in time. "
                f"Its last states: {', '.join(self.states(execution_arn)[-6:])}."
            )
        return self.describe(execution_arn)

    def describe(self, execution_arn: str) -> dict[str, Any]:
        """Returns DescribeExecution, with `output` parsed."""
        execution: dict[str, Any] = self._states.describe_execution(executionArn=execution_arn)
        del execution["ResponseMetadata"]
        if "output" in execution:
            execution["output"] = json.loads(execution["output"])
        return execution

    def history(self, execution_arn: str) -> list[dict[str, Any]]:
        """Returns the execution's events, oldest first."""
        paginator = self._states.get_paginator("get_execution_history")
        pages = paginator.paginate(executionArn=execution_arn, maxResults=1000)
        return [event for page in pages for event in page["events"]]

    def states(self, execution_arn: str) -> list[str]:
        """Returns the names of the states entered so far, in order."""
        entries = (event.get("stateEnteredEventDetails") for event in self.history(execution_arn))
        return [entry["name"] for entry in entries if entry]

    def stop(self, execution_arn: str) -> None:
        """Ends the execution as ABORTED. A function that is running goes on."""
        self._states.stop_execution(executionArn=execution_arn)

    def time_out(self, execution_arn: str) -> None:
        """Ends it now as the machine's TimeoutSeconds would. A function that is running goes on."""
        self._control(executionArn=execution_arn, status="TIMED_OUT")

    def fail(self, execution_arn: str, error: str = "States.Runtime", cause: str = "") -> None:
        """Ends it now with an error that no Catch sees."""
        self._control(executionArn=execution_arn, status="FAILED", error=error, cause=cause)

    def scale_waits(self, factor: float) -> None:
        """Multiplies every Wait and every pause before a Retry. Clocks run as ever."""
        self._control(waitScale=factor)
        self._wait_scale = factor

    @contextmanager
    def waits_scaled(self, factor: float) -> Iterator[None]:
        """Scales the waits within the block."""
        before = self._wait_scale
        self.scale_waits(factor)
        try:
            yield
        finally:
            self.scale_waits(before)

    @contextmanager
    def edited(self, edit: Callable[[dict[str, Any]], object]) -> Iterator[None]:
        """Has executions started within the block run the definition as `edit` leaves it."""
        shipped = self._states.describe_state_machine(stateMachineArn=self.arn)["definition"]
        definition = json.loads(shipped)
        edit(definition)
        self._states.update_state_machine(
            stateMachineArn=self.arn, definition=json.dumps(definition)
        )
        try:
            yield
        finally:
            self._states.update_state_machine(stateMachineArn=self.arn, definition=shipped)

    def handle_status(self, request: Request) -> Response:
        """Notes that an execution began or ended, and sends its event."""
        detail = json.loads(request.body)
        with self._changed:
            invokes = self._send_event(detail) if self.sends_events else []
            if detail["status"] == "RUNNING":
                self.started.append(detail["executionArn"])
            else:
                self._ended[detail["executionArn"]] = invokes
                self._changed.notify_all()
        return Response()

    def _control(self, **order: object) -> None:
        reply = self._moto.send(Request.json(CONTROL_PATH, order))
        if reply.status != 200:
            raise LookupError(reply.body.decode())

    def _send_event(self, detail: dict[str, Any]) -> list[threading.Event]:
        if len(json.dumps([detail["input"], detail["output"]])) > MAX_EVENT_DATA_BYTES:
            detail = detail | {"input": None, "inputDetails": {"included": False}}
        event = {
            "version": "0",
            "id": str(uuid.uuid4()),
            "detail-type": "Step Functions Execution Status Change",
            "source": "aws.states",
            "account": ACCOUNT,
            "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "region": REGION,
            "resources": [detail["executionArn"]],
            "detail": detail,
        }
        return [
            self._lambdas.send_event(function.name, json.dumps(event).encode())
            for function in self._lambdas.functions
            for pattern in function.event_patterns
            if _matches(pattern, event)
        ]


def _matches(pattern: dict[str, Any] | list[Any], value: Any) -> bool:
    """True if the value matches an EventBridge pattern, exactly or by prefix."""
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(
            _matches(part, value.get(key)) for key, part in pattern.items()
        )
    return any(
        str(item).startswith(choice["prefix"]) if isinstance(choice, dict) else item == choice
        for choice in pattern
        for item in (value if isinstance(value, list) else [value])
    )
