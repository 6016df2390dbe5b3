"""What runs inside a worker: the loop that plays Lambda's Python runtime.

It imports only the standard library, so that it can also run as a script beside a built bundle.
"""

import importlib
import json
import logging
import os
import resource
import sys
import time
import traceback
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

RSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass
class Context:
    """The context that Lambda passes to a handler."""

    function_name: str
    function_version: str
    invoked_function_arn: str
    memory_limit_in_mb: str
    aws_request_id: str
    log_group_name: str
    log_stream_name: str
    _deadline: float
    identity: None = None
    client_context: None = None
    tenant_id: None = None

    def get_remaining_time_in_millis(self) -> int:
        """Returns the time left before the function's timeout."""
        return max(0, int((self._deadline - time.time()) * 1000))


def work(sandbox: "Connection[Any, Any]") -> None:
    """Takes on one function's environment, and then runs its invocations one by one."""
    sandbox.send(os.getpid())
    environment = sandbox.recv()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(environment["LAMBDA_TASK_ROOT"])
    sys.path.insert(0, environment["LAMBDA_TASK_ROOT"])
    logging.basicConfig(format="[%(levelname)s] %(name)s %(message)s")
    while True:
        request_id, function_arn, deadline, payload = sandbox.recv()
        context = Context(
            environment["AWS_LAMBDA_FUNCTION_NAME"],
            environment["AWS_LAMBDA_FUNCTION_VERSION"],
            function_arn,
            environment["AWS_LAMBDA_FUNCTION_MEMORY_SIZE"],
            request_id,
            environment["AWS_LAMBDA_LOG_GROUP_NAME"],
            environment["AWS_LAMBDA_LOG_STREAM_NAME"],
            deadline,
        )
        result, error = invoke(environment["_HANDLER"], payload, context)
        usage = resource.getrusage(resource.RUSAGE_SELF)
        sandbox.send((result, error, usage.ru_maxrss * RSS_UNIT, time.process_time()))


def invoke(handler_name: str, payload: bytes, context: Context) -> tuple[bytes, str | None]:
    """Runs the handler. Returns its reply, and the error's type if it failed."""
    module, _, name = handler_name.rpartition(".")
    stage_error: str | None = "Runtime.ImportModuleError"
    try:
        handler = getattr(importlib.import_module(module), name)
        stage_error = None
        result = handler(json.loads(payload), context)
        stage_error = "Runtime.MarshalError"
        return json.dumps(result).encode(), None
    except Exception as error:
        kind = stage_error or type(error).__name__
        stack = traceback.format_tb(error.__traceback__)[1:]
        # Lambda logs this error's own message and stack, and none of those that led to it.
        print(f"[ERROR] {kind}: {error}\nTraceback (most recent call last):\n{''.join(stack)}")
        reply = {
            "errorMessage": str(error),
            "errorType": kind,
            "requestId": context.aws_request_id,
            "stackTrace": stack,
        }
        return json.dumps(reply).encode(), kind


if __name__ == "__main__":
    with suppress(EOFError):  # the sandbox has closed the channel
        work(Connection(int(sys.argv[1])))
    # Lambda never has Python take its modules apart, which would slow the next worker's start.
    os._exit(0)
