"""The two handlers that a blueprint's requests go to, each cold until it is first used."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Protocol

from kubestep_tools.app import app_root
from kubestep_tools.sandbox.aws.account import arn
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench.aws_cdk import KubectlHandler
from scripts.bench.blueprint.template import Properties
from scripts.bench.cold_loads import Setup
from scripts.bench.contenders import DeployError


class Handler(Protocol):
    """What stands behind the resources' service token."""

    def serve(self, request_type: str, name: str, resource_type: str, given: Properties) -> str:
        """Returns the physical id, once CloudFormation would have its answer."""

    def cool(self) -> None:
        """Has the next requests start cold."""


class _AwsCdk:
    def __init__(self, sandbox: Sandbox, setup: Setup) -> None:
        self._handler = KubectlHandler(sandbox, setup)
        self.cool = self._handler.cool

    def serve(self, request_type: str, name: str, resource_type: str, given: Properties) -> str:
        self._handler.serve(request_type, resource_type, given)
        return name


class _Kubestep:
    def __init__(self, sandbox: Sandbox, login_arn: str) -> None:
        self._sandbox, self._stack = sandbox, sandbox.stack()
        self._relay = {"LoginFunctionArn": login_arn, "InVpc": False}

    def serve(self, request_type: str, name: str, resource_type: str, given: Properties) -> str:
        resource = self._stack.resource(name, resource_type)
        answer = resource.send(request_type, given, Relay=self._relay).first_answer()
        if not answer.ok:
            raise DeployError(f"{name}: {answer.reason}")
        return answer.physical_id

    def cool(self) -> None:
        self._sandbox.kube.wait_for(self._sandbox.lambdas.is_idle)
        self._sandbox.lambdas.cool()


@contextmanager
def aws_cdk(sandbox: Sandbox, setup: Setup) -> Iterator[Handler]:
    """Yields aws-cdk's handler."""
    handler = _AwsCdk(sandbox, setup)
    try:
        yield handler
    finally:
        handler.cool()


@contextmanager
def kubestep(sandbox: Sandbox, setup: Setup) -> Iterator[Handler]:
    """Yields kubestep as the line sets it up: it logs in through a function of the stack's."""
    # That function's code lies beside the boto3 of Lambda's runtime.
    shutil.copy(app_root() / "infra" / "relay" / "login.py", setup.boto3)
    login = replace(
        sandbox.lambdas.function("Trigger"),
        step="Login",
        name="Login",
        arn=arn("lambda", "function:Login"),
        role=arn("iam", "role/KubectlHandler"),
        handler="login.handler",
        code=setup.boto3,
    )
    sandbox.lambdas.of_stacks[login.arn] = login
    callers = [sandbox.template.arn(it) for it in ("BeginRole", "ClusterStepsRole")]
    grant = {"Effect": "Allow", "Action": "lambda:InvokeFunction", "Resource": login.arn}
    sandbox.iam.resource_policies.append(lambda _: [grant | {"Principal": {"AWS": callers}}])
    with sandbox.lambdas.from_bundle(setup.python, setup.bundle):
        yield _Kubestep(sandbox, login.arn)
