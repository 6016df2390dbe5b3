"""Takes the place of the sandbox's fork server, and has its workers note what they spend time on.

Each invocation adds one line of JSON to a log, which `profiles` reads.
"""

import json
import os
import socket
import sys
import threading
import time
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from typing import Any

from kubestep_tools.sandbox.aws.lambdas import fork_server, worker_runtime
from scripts.bench.profiles import AWS, CLUSTER, FORMATS, HELM, LOG_VARIABLE, Invocation, Span

_CALLS = {
    HELM: ["subprocess:run"],
    AWS: ["botocore.client:BaseClient._make_api_call"],
    CLUSTER: ["kubestep.kube.client.connections:Connections.request", "time:sleep"],
    FORMATS: [
        "gzip:compress",
        "gzip:decompress",
        "json:JSONEncoder.encode",
        "json:loads",
        "kubestep.features.charts.source.archives:_Unpacker.unpack",
        "kubestep.inputs.manifest.yaml_reader:_Builder.build",
        "pydantic_core:to_json",
        "yaml:emit",
    ],
}

_spans: list[Span] = []
_thread = threading.local()


@cache
def _watch_calls() -> None:
    """Runs in the worker, since the functions' code may read its environment when imported."""
    for kind, calls in _CALLS.items():
        for module, _, path in (call.partition(":") for call in calls):
            *owners, name = path.split(".")
            owner = reduce(getattr, owners, import_module(module))
            setattr(owner, name, _watched(getattr(owner, name), kind))


def _watched(call: Any, kind: str) -> Any:
    def watched(*arguments: Any, **keywords: Any) -> Any:
        if getattr(_thread, "is_in_a_span", False):
            return call(*arguments, **keywords)
        start, cpu, _thread.is_in_a_span = time.time(), time.thread_time(), True
        try:
            return call(*arguments, **keywords)
        finally:
            _thread.is_in_a_span = False
            _spans.append(Span(kind, start, time.time(), time.thread_time() - cpu))

    return watched


def main() -> None:
    """Serves forks as the sandbox's own program does."""
    log, invoke = Path(os.environ[LOG_VARIABLE]), worker_runtime.invoke

    def profiled(
        handler_name: str, payload: bytes, context: worker_runtime.Context
    ) -> tuple[bytes, str | None]:
        _watch_calls()
        _spans.clear()
        start, cpu = time.time(), time.process_time()
        reply = invoke(handler_name, payload, context)
        invocation = Invocation(start, time.time(), time.process_time() - cpu, list(_spans))
        with log.open("a") as file:
            print(json.dumps(invocation), file=file)
        return reply

    worker_runtime.invoke = profiled
    fork_server.serve_forks(socket.socket(fileno=int(sys.argv[1])))


if __name__ == "__main__":
    main()
