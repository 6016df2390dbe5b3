"""Drives one release from outside, as CloudFormation and an operator do."""

from kubestep.inputs.properties.types import MANIFEST_TYPE
from kubestep.store.bucket import Store
from kubestep.store.head import Head
from tests.objects import manifest
from tests.support.answers import failed, ok
from tests.support.builders import GATE


class App:
    """One resource of a stack, whose objects go to one namespace.

    A request takes the manifest's objects, then any other properties. `create`, `update`,
    `roll_back` and `delete` return the answer unchecked; `deploy` and `refusal` check it.
    """

    def __init__(
        self, sandbox, stack, namespace=None, cluster=None, logical_id="App", type=MANIFEST_TYPE
    ):
        self.sandbox, self.kube, self.namespace = sandbox, sandbox.kube, namespace
        self.cluster = cluster or sandbox.cluster_name
        self.resource = stack.resource(logical_id, type)
        self.release = self.resource.release
        self.folder = f"releases/{self.cluster}/{self.release}/"
        self.store = Store(sandbox.client("s3"), sandbox.bucket)
        self._next_request = "Create"

    def properties(self, *objects, **more):
        """With neither objects nor a namespace there is no `Manifest`, as for add-ons alone."""
        given = {"Manifest": manifest(*objects)} if objects or self.namespace else {}
        if self.namespace:
            given["Namespace"] = self.namespace
        return given | {"ClusterName": self.cluster} | more

    def send(self, request_type, *objects, **more):
        self._next_request = "Update"
        return self.resource.send(request_type, self.properties(*objects, **more))

    def start(self, *objects, **more):
        """Sends a Create the first time and Updates after that, and does not wait."""
        return self.send(self._next_request, *objects, **more)

    def deploy(self, *objects, **more):
        """Returns the answer to a Create or Update that has to succeed."""
        return ok(self.start(*objects, **more).wait())

    def refusal(self, *objects, **more):
        """Returns the reason of a Create or Update that has to fail."""
        return failed(self.start(*objects, **more).wait()).reason

    def create(self, *objects, **more):
        return self.send("Create", *objects, **more).wait()

    def update(self, *objects, **more):
        return self.send("Update", *objects, **more).wait()

    def roll_back(self):
        return self.resource.roll_back()

    def delete(self):
        return self.resource.delete()

    def delete_in_a_hurry(self):
        """Sends a Delete whose time runs out once it has had to wait, and never before."""
        with self.sandbox.machine.edited(_run_out_of_time_at_each_pause):
            return self.delete()

    def stall(self, request_type, *objects, **more):
        """Returns once the request has written its objects, and is waiting at the gate."""
        pending = self.send(request_type, *objects, GATE, **more)
        self.kube.wait_for(lambda: pending.answers or self.has_reached(pending, "Verify"), 120)
        assert not pending.answers, pending.answers[0].reason
        return pending

    def has_reached(self, pending, state):
        return pending.execution_arn and state in self.sandbox.machine.states(pending.execution_arn)

    def open_gate(self):
        self.kube.patch("ConfigMap", "gate", self.namespace, {"data": {"open": "yes"}})

    def input(self, action, **more):
        return {"action": action, "cluster": self.cluster, "release": self.release, **more}

    def by_hand(self, action, **more):
        """Returns the output of an action that has to succeed."""
        execution = self.sandbox.execute(self.input(action, **more))
        assert execution["status"] == "SUCCEEDED", execution.get("cause")
        return execution["output"]

    def refused_by_hand(self, action, **more):
        """Returns the cause of an action that has to fail."""
        execution = self.sandbox.execute(self.input(action, **more))
        assert (execution["status"], execution.get("error")) == ("FAILED", "Kubestep.RunFailed")
        return execution["cause"]

    def get(self, kind, name):
        return self.kube.get(kind, name, self.namespace)

    @property
    def config_maps(self):
        """The `value` of each ConfigMap in the namespace, by name."""
        found = self.kube.list("ConfigMap", self.namespace)
        values = {it["metadata"]["name"]: it.get("data", {}).get("value") for it in found}
        return {name: value for name, value in values.items() if name != "kube-root-ca.crt"}

    @property
    def head(self):
        return self.store.find(f"{self.folder}head.json", Head)


def _run_out_of_time_at_each_pause(definition):
    states = definition["States"]
    expire = {"Type": "Pass", "InputPath": "$.progress.waiting_since", "ResultPath": "$.deadline"}
    for name, state in list(states.items()):
        if state["Type"] == "Wait":
            states[f"After {name}"] = expire | {"Next": state["Next"]}
            state["Next"] = f"After {name}"
