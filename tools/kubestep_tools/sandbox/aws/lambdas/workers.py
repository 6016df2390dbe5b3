"""Starts and drives the processes that run the handlers.

As on Lambda, a worker serves one function and one invocation at a time, and keeps its memory
between them.
"""

import json
import os
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Self

from kubestep_tools.sandbox.aws.account import Key, Keyring
from kubestep_tools.sandbox.aws.lambdas import worker_runtime
from kubestep_tools.sandbox.aws.template import Function
from kubestep_tools.sandbox.host.binaries import helm_binaries
from kubestep_tools.sandbox.host.children import start_module

# No X-Ray daemon listens here, so nothing may be sent to its port.
NO_TRACING = {"AWS_XRAY_SDK_ENABLED": "false", "POWERTOOLS_TRACE_DISABLED": "true"}


@dataclass(frozen=True)
class Outcome:
    """The reply of one invocation, and its error's type if it failed."""

    payload: bytes
    error: str | None = None
    peak_rss: int = 0
    cpu_seconds: float = 0

    @classmethod
    def failure(cls, error: str, request_id: str, message: str) -> Self:
        """Returns Lambda's own reply for a function that gave none."""
        reply = {"errorType": error, "errorMessage": f"RequestId: {request_id} Error: {message}"}
        return cls(json.dumps(reply).encode(), error)


class Worker:
    """One process that runs one function."""

    def __init__(self, function: Function, channel: "Connection[Any, Any]") -> None:
        self.function, self.step = function, function.step
        self.event = b""  # of the invocation in hand
        self.pid: int = channel.recv()
        self._channel = channel
        self._gone = False

    def run(self, request_id: str, event: bytes) -> Outcome:
        """Returns the outcome of one invocation. A worker that times out is killed."""
        timeout = self.function.timeout
        try:
            self._channel.send((request_id, self.function.arn, time.time() + timeout, event))
            if self._channel.poll(timeout):
                return Outcome(*self._channel.recv())
        except (EOFError, OSError):
            self._gone = True
            message = "Runtime exited with error: signal: killed"
            return Outcome.failure("Runtime.ExitError", request_id, message)
        self.kill()
        message = f"Task timed out after {timeout:.2f} seconds"
        return Outcome.failure("Sandbox.Timedout", request_id, message)

    def is_usable(self) -> bool:
        """True if this idle worker is still alive."""
        self._gone = self._gone or self._channel.poll()
        return not self._gone

    def kill(self) -> None:
        """Ends the process at once."""
        if not self._gone:
            self._gone = True
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)

    def close(self) -> None:
        """Closes the channel, which makes an idle worker exit."""
        self._gone = True
        self._channel.close()


class ForkServer:
    """Starts workers quickly, by a fork. They run the functions' source with this Python."""

    def __init__(self, log: Path) -> None:
        self._lock = threading.Lock()
        self._control, theirs = socket.socketpair()
        self._process = start_module(
            "kubestep_tools.sandbox.aws.lambdas.fork_server", theirs, NO_TRACING, log
        )

    def start(self, function: Function, channel: socket.socket) -> Path:
        """Starts a worker on the channel, and returns the folder of its code."""
        with self._lock:
            socket.send_fds(self._control, [b"f"], [channel.fileno()])
        return function.code

    def close(self) -> None:
        """Kills the fork server and all of its workers."""
        with self._process, suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._control.close()


class BundleStarter:
    """Starts workers as Lambda does: a new Python that sees only a bundle, and cannot add to it."""

    def __init__(self, python: Path, bundle: Path, log: Path) -> None:
        self._command = [str(python), "-IBSu", "-X", "utf8", worker_runtime.__file__]
        self._bundle, self._log = bundle, log
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self, function: Function, channel: socket.socket) -> Path:
        """Starts a worker on the channel, and returns the folder of its code."""
        with self._log.open("ab") as output:
            process = subprocess.Popen(
                [*self._command, str(channel.fileno())],
                env={},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[channel.fileno()],
            )
        self._processes.append(process)
        return self._bundle if function.handler.startswith("kubestep.") else function.code

    def close(self) -> None:
        """Kills every worker that it started."""
        for process in self._processes:
            with process:
                process.kill()


class Workers:
    """Makes workers, each with its function's environment and a key of its own."""

    def __init__(self, folder: Path, endpoint: str, keyring: Keyring) -> None:
        self._folder = folder
        self._endpoint = endpoint
        self._keyring = keyring

    def start(self, function: Function, starter: ForkServer | BundleStarter) -> Worker:
        """Returns a new worker."""
        ours, theirs = socket.socketpair()
        with theirs:
            code = starter.start(function, theirs)
        channel: Connection[Any, Any] = Connection(ours.detach())
        worker = Worker(function, channel)
        key = self._keyring.add(Key(function.role, worker))
        layer = f"{helm_binaries()}:" if function.has_helm else ""
        channel.send(
            {
                **function.environment,
                **key.environment(self._endpoint),
                **NO_TRACING,
                "AWS_EXECUTION_ENV": "AWS_Lambda_python3.13",
                "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(function.memory_mb),
                "AWS_LAMBDA_FUNCTION_NAME": function.name,
                "AWS_LAMBDA_FUNCTION_VERSION": "$LATEST",
                "AWS_LAMBDA_INITIALIZATION_TYPE": "on-demand",
                "AWS_LAMBDA_LOG_GROUP_NAME": f"/aws/lambda/{function.name}",
                "AWS_LAMBDA_LOG_STREAM_NAME": f"{time.strftime('%Y/%m/%d')}/[$LATEST]{worker.pid}",
                "LAMBDA_TASK_ROOT": str(code),
                "LANG": "en_US.UTF-8",
                "PATH": f"{layer}/usr/local/bin:/usr/bin:/bin",
                "TMPDIR": tempfile.mkdtemp(prefix="worker-", dir=self._folder),
                "TZ": ":UTC",
                "_HANDLER": function.handler,
            }
        )
        return worker
