"""Measures the CPU time of loading each function from the bundle, beside that of boto3 alone.

Each figure is a whole new process, the interpreter's own start included, that writes no bytecode.
"""

import importlib.resources
import os
import resource
import shutil
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from kubestep_tools.app import app_root, bundle
from kubestep_tools.sandbox.host.pinned import python_bin
from scripts.bench.contenders import DeployError

# The functions of an update that replaces and prunes nothing. Verify runs only if there is
# something to wait for.
STEPS = ("Trigger", "Begin", "Diff", "Order", "Apply", "Verify", "Finish")
# No bytecode is written, and nothing is imported from the machine's own packages.
ISOLATED = "-BEsS"

_BOTO3 = "import boto3; boto3.client('s3')"
# The least that a step loads, with nothing of kubestep's.
_LIBRARIES = """
import gc; gc.disable()
import aws_lambda_powertools, botocore.session, pydantic
aws_lambda_powertools.Tracer(auto_patch=False)
pydantic.create_model("Any", name=(str, pydantic.Field()))
botocore.session.get_session().create_client("s3")
""".strip()
_BOTO3_PACKAGES = ("boto3", "botocore", "dateutil", "jmespath", "s3transfer", "urllib3")
# Making a client sends nothing. With these it looks for no keys or settings either.
_ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "unused",
    "AWS_SECRET_ACCESS_KEY": "unused",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "PYDANTIC_DISABLE_PLUGINS": "__all__",  # As in the template.
}


@dataclass(frozen=True)
class Setup:
    """Lambda's version of Python, and the code that is run with it."""

    python: Path
    folder: Path

    @property
    def bundle(self) -> Path:
        """The folder of the unpacked bundle."""
        return self.folder / "bundle"

    @property
    def boto3(self) -> Path:
        """The folder of the whole of boto3 with its bytecode, as Lambda's runtime has it."""
        return self.folder / "boto3"

    @classmethod
    def within(cls, folder: Path) -> Self:
        """Builds the bundle if need be, and fills the folder."""
        setup = cls(python_bin() / "python3.13", folder)
        with zipfile.ZipFile(bundle(app_root() / "functions")) as archive:
            archive.extractall(setup.bundle)
        for name in _BOTO3_PACKAGES:
            shutil.copytree(str(importlib.resources.files(name)), setup.boto3 / name)
        # Lambda's standard library is compiled, and all of this one may not be.
        library = setup.python.parents[1] / "lib" / "python3.13"
        compiling = ["-I", "-m", "compileall", "-q", "-x", "site-packages"]
        subprocess.run([setup.python, *compiling, library, setup.boto3], check=True)
        return setup


class Loading(NamedTuple):
    """One round's CPU seconds, in the order of STEPS."""

    handlers: list[float]
    boto3: list[float]
    libraries: list[float]


def load_once(setup: Setup) -> Loading:
    """Loads each handler and boto3 in turn, so that a busy moment weighs on both."""
    loading = Loading([], [], [])
    for step in STEPS:
        handler = f"from kubestep.steps.{step.lower()} import handler"
        loading.handlers.append(_cpu_seconds(setup.python, setup.bundle, handler))
        loading.boto3.append(_cpu_seconds(setup.python, setup.boto3, _BOTO3))
        loading.libraries.append(_cpu_seconds(setup.python, setup.bundle, _LIBRARIES))
    return loading


def _cpu_seconds(python: Path, code: Path, script: str) -> float:
    environment = _ENVIRONMENT | {"LAMBDA_TASK_ROOT": str(code)}
    # Lambda freezes a process, and never has Python take its modules apart.
    command = [str(python), ISOLATED, "-c", f"{script}; import os; os._exit(0)"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=code, env=environment, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        raise DeployError(f"`{script}` failed:\n{done.stderr}")
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
