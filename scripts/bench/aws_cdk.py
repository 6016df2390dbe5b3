"""Runs aws-cdk's kubectl handler as Lambda would: a process for each request that is under way.

The handler and its AWS CLI layer are the real ones, from the installed aws-cdk-lib. The Node.js
function that stands between it and CloudFormation is left out, and so is kubestep's relay.
"""

import importlib.metadata
import json
import os
import shlex
import subprocess
import tarfile
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from kubestep_tools.sandbox.host.binaries import helm_binaries
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.cold_loads import ISOLATED, Setup
from scripts.bench.contenders import DeployError

_HANDLER = "package/custom-resource-handlers/dist/aws-eks/kubectl-handler"
_LAYER = "package/lib/layer.zip"
# The first argument is the folder of boto3, which Lambda's runtime supplies. Each line in is a
# request, and each line out its error.
_RUNTIME = """
import json, os, sys
sys.path.append(sys.argv[1])
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
import index
for line in sys.stdin:
    try:
        index.handler(json.loads(line), None)
        error = ""
    except Exception as raised:
        error = repr(raised)
    print(json.dumps(error), file=replies, flush=True)
"""


class KubectlHandler:
    """The function, with `aws`, kubectl and helm on its PATH. Threads may share it."""

    def __init__(self, sandbox: Sandbox, setup: Setup) -> None:
        self._sandbox, self._setup = sandbox, setup
        self._folder = setup.folder / "aws-cdk"
        self._warm: list[subprocess.Popen[str]] = []
        if not self._folder.exists():
            _install(self._folder, setup.python)

    def serve(self, request_type: str, resource_type: str, properties: Mapping[str, Any]) -> None:
        """Returns once the handler has. Raises DeployError if it fails."""
        event = {"RequestType": request_type, "ResourceType": resource_type}
        try:
            process = self._warm.pop()
        except IndexError:
            process = self._start()
        assert process.stdin and process.stdout
        print(
            json.dumps(event | {"ResourceProperties": properties}), file=process.stdin, flush=True
        )
        error = json.loads(process.stdout.readline() or '"It did not start."')
        self._warm.append(process)
        if error:
            raise DeployError(f"aws-cdk's handler failed: {error}")

    def cool(self) -> None:
        """Ends the idle processes, so that the next request starts cold."""
        while self._warm:
            with suppress(BrokenPipeError):
                self._warm.pop().communicate()

    def _start(self) -> "subprocess.Popen[str]":
        """Each has a new home, and so no cache of kubectl's or helm's."""
        sandbox, setup, home = self._sandbox, self._setup, tempfile.mkdtemp(dir=self._folder)
        keys = {name: it for name, it in sandbox.env.items() if name.startswith("AWS_")}
        programs = [self._folder, sandbox.control_plane.binaries, helm_binaries()]
        own = {"HOME": home, "TEST_OUTDIR": home, "PATH": os.pathsep.join(map(str, programs))}
        return subprocess.Popen(
            [setup.python, ISOLATED, "-c", _RUNTIME, setup.boto3],
            cwd=self._folder / _HANDLER,
            env=keys | own,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )


def _install(folder: Path, python: Path) -> None:
    _extract("aws-cdk-lib", _HANDLER, folder)
    _extract("aws-cdk.asset-awscli-v1", _LAYER, folder)
    with zipfile.ZipFile(folder / _LAYER) as layer:
        layer.extractall(folder)
    # The layer's own script names the path of Lambda's Python.
    command = shlex.join([str(python), ISOLATED, str(folder / "awscli" / "aws")])
    (folder / "aws").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    (folder / "aws").chmod(0o755)


def _extract(distribution: str, path: str, folder: Path) -> None:
    """Takes a file or folder out of the npm package that a Python package of the CDK wraps."""
    try:
        files = importlib.metadata.files(distribution) or []
    except importlib.metadata.PackageNotFoundError:
        raise DeployError(f"The benchmark needs {distribution}. Install the cdk extra.") from None
    (package,) = (file for file in files if file.name.endswith(".jsii.tgz"))
    with tarfile.open(package.locate()) as archive:
        wanted = (member for member in archive if member.name.startswith(path))
        archive.extractall(folder, wanted, filter="data")
