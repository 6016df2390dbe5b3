"""The ways to deploy that the benchmark compares.

Each separates its preparation, such as writing files, from the deploy, so that only the deploy is
timed.
"""

import json
import ssl
import subprocess
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import urllib3
import yaml

from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep.model.objects.identity import Object
from kubestep.run.driver import PARALLEL_REQUESTS
from kubestep_tools.sandbox.aws.cloudformation import Pending
from kubestep_tools.sandbox.host.binaries import helm_binaries
from kubestep_tools.sandbox.sandbox import Sandbox

Timed = Callable[[], object]

_PRUNE_LABEL = "aws.cdk.eks/prune-bench"


class DeployError(RuntimeError):
    """This contender cannot deploy this workload."""


class Contender:
    """One way to deploy, made anew for each namespace."""

    title: str

    def __init__(self, sandbox: Sandbox, namespace: str) -> None:
        self._sandbox, self._namespace = sandbox, namespace
        self._folder = sandbox.folder / namespace
        self._folder.mkdir()

    def prepare(self, objects: list[Object], *, is_new: bool) -> Timed:
        """Does the untimed work, and returns the call that deploys the objects."""
        raise NotImplementedError

    def _write(self, objects: list[Object]) -> Path:
        path = self._folder / "objects.json"
        path.write_text("\n".join(map(json.dumps, objects)))
        return path

    def _command(self, *arguments: str | Path) -> Timed:
        def run() -> None:
            command = [*arguments, "--namespace", self._namespace]
            home = {"HOME": str(self._sandbox.folder)}
            done = subprocess.run(
                command, env=self._sandbox.env | home, capture_output=True, text=True
            )
            if done.returncode:
                raise DeployError(done.stderr.strip().splitlines()[-1])

        return run


class Kubestep(Contender):
    """kubestep, driven by CloudFormation's requests."""

    title = "kubestep"
    resource_type = MANIFEST_TYPE
    request: Pending

    def __init__(self, sandbox: Sandbox, namespace: str) -> None:
        super().__init__(sandbox, namespace)
        self._resource = sandbox.stack().resource("Bench", self.resource_type)

    def prepare(self, objects: list[Object], *, is_new: bool) -> Timed:
        """Uploads the manifest, and returns a call that waits for CloudFormation's answer."""
        uri = self._sandbox.upload(json.dumps(objects))
        return self.sending({"ManifestS3Uri": uri}, is_new=is_new)

    def sending(self, given: dict[str, str], *, is_new: bool) -> Timed:
        """Returns a call that sends these properties, and waits for CloudFormation's answer."""
        properties = given | {"Namespace": self._namespace}

        def run() -> None:
            self.request = self._resource.send("Create" if is_new else "Update", properties)
            if not (answer := self.request.first_answer(timeout=3600)).ok:
                raise DeployError(answer.reason)

        return run


class ServerSideApply(Contender):
    """`kubectl apply --server-side`, which the other times are given as ratios of."""

    title = "kubectl apply --server-side"

    def prepare(self, objects: list[Object], *, is_new: bool) -> Timed:
        """Writes the manifest, and returns the call of kubectl."""
        return self._command("kubectl", "apply", "--server-side", "-f", self._write(objects))


class CdkHandler(Contender):
    """The kubectl commands that aws-cdk's `KubernetesManifest` runs."""

    title = "aws-cdk's kubectl commands"

    def prepare(self, objects: list[Object], *, is_new: bool) -> Timed:
        """Labels the objects for pruning, and returns the call of kubectl."""
        verb = ("create", "--save-config") if is_new else ("apply", "--prune", "-l", _PRUNE_LABEL)
        return self._command("kubectl", *verb, "-f", self._write([*map(_labelled, objects)]))


class Helm(Contender):
    """Helm, with a chart that holds nothing but the objects."""

    title = "helm --rollback-on-failure"

    def prepare(self, objects: list[Object], *, is_new: bool) -> Timed:
        """Writes the chart, and returns the call of helm."""
        chart = self._folder
        (chart / "templates").mkdir(exist_ok=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: bench\nversion: 1.0.0\n")
        # Read from a file, since the objects may hold text that looks like a template.
        (chart / "templates" / "all.yaml").write_text('{{ .Files.Get "objects.yaml" }}')
        (chart / "objects.yaml").write_text("\n---\n".join(map(json.dumps, objects)))
        return self.upgrading("bench", chart)

    def upgrading(self, *arguments: str | Path) -> Timed:
        """Returns the call of `helm upgrade` with these arguments."""
        helm = helm_binaries() / "helm"
        return self._command(helm, "upgrade", "--install", "--rollback-on-failure", *arguments)


class Floor(Contender):
    """The least that validating before writing can cost, with no reading, storing or checking."""

    title = f"floor: dry run and apply, {PARALLEL_REQUESTS} threads"

    def prepare(self, objects: list[Object], *, is_new: bool) -> Timed:
        """Returns a call that dry-runs every object and then applies every object."""
        plane, kube = self._sandbox.control_plane, self._sandbox.kube
        user = yaml.safe_load(plane.kubeconfig.read_text())["users"][0]["user"]
        tls = ssl.create_default_context(cadata=plane.ca_pem)
        tls.load_cert_chain(user["client-certificate"], user["client-key"])
        pool = urllib3.PoolManager(maxsize=PARALLEL_REQUESTS, ssl_context=tls)
        headers = {"Content-Type": "application/apply-patch+yaml"}

        def apply(obj: Object, option: str) -> None:
            path = kube.path_of(obj, self._namespace)
            url = f"{plane.url}{path}?fieldManager=floor&force=true{option}"
            reply = pool.request("PATCH", url, body=json.dumps(obj), headers=headers)
            if reply.status >= 300:
                raise DeployError(reply.json()["message"])

        def run() -> None:
            with pool, ThreadPoolExecutor(PARALLEL_REQUESTS) as threads:
                for option in ("&dryRun=All", ""):
                    list(threads.map(apply, objects, [option] * len(objects)))

        return run


PEERS: dict[str, type[Contender]] = {
    "kubectl": ServerSideApply,
    "floor": Floor,
    "helm": Helm,
    "cdk": CdkHandler,
}


def _labelled(obj: Object) -> Object:
    labels = (obj["metadata"].get("labels") or {}) | {_PRUNE_LABEL: ""}
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}
