"""Builders and readers that the tests of writing share."""

from copy import deepcopy

from tests.objects import annotated, make, manifest, uid

RBAC = "rbac.authorization.k8s.io"
HOLD = "example.test/hold"


class App:
    """A resource whose objects go to one namespace."""

    def __init__(self, resource, namespace):
        self.resource, self.namespace = resource, namespace
        self._request_type = "Create"

    def send(self, *objects, **properties):
        """Sends a Create the first time, and Updates after that."""
        properties = {"Manifest": manifest(*objects), "Namespace": self.namespace, **properties}
        request_type, self._request_type = self._request_type, "Update"
        return self.resource.send(request_type, properties)

    def deploy(self, *objects, **properties):
        return succeeded(self.send(*objects, **properties).wait())

    def refusal(self, *objects, **properties):
        answer = self.send(*objects, **properties).wait()
        assert answer.status == "FAILED"
        return answer.reason

    def delete(self):
        return succeeded(self.resource.delete())

    def by_hand(self, sandbox, action, **more):
        execution = self._execute(sandbox, action, more)
        assert execution["status"] == "SUCCEEDED", execution.get("cause")

    def refused_by_hand(self, sandbox, action, **more):
        execution = self._execute(sandbox, action, more)
        assert execution["status"] == "FAILED"
        return execution["cause"]

    def _execute(self, sandbox, action, more):
        request = {"action": action, "cluster": "sandbox", "release": self.resource.release}
        return sandbox.execute(request | more)

    def delete_in_a_hurry(self):
        """A Delete whose time runs out once it has had to wait, and never on the way there."""
        with self.resource.stack.service.machine.edited(_run_out_of_time_at_each_pause):
            return self.resource.delete()


def _run_out_of_time_at_each_pause(definition):
    states = definition["States"]
    expire = {"Type": "Pass", "InputPath": "$.progress.waiting_since", "ResultPath": "$.deadline"}
    for name, state in list(states.items()):
        if state["Type"] == "Wait":
            states[f"After {name}"] = expire | {"Next": state["Next"]}
            state["Next"] = f"After {name}"


def succeeded(answer):
    assert answer.ok, answer.reason
    return answer


def edited(obj, path, value):
    """A copy with one field set. `path` is dotted, with numbers for the items of lists."""
    result = node = deepcopy(obj)
    *parents, last = path.split(".")
    for step in parents:
        node = node[int(step)] if step.isdigit() else node.setdefault(step, {})
    node[last] = value
    return result


def with_container(workload, **fields):
    for name, value in fields.items():
        workload = edited(workload, f"spec.template.spec.containers.0.{name}", value)
    return workload


def container_of(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def replaceable(obj, mode="force"):
    return annotated(obj, {"kubestep.io/replace": mode})


def deletable(obj):
    return annotated(obj, {"kubestep.io/delete": "force"})


def patch(obj):
    return annotated(obj, {"kubestep.io/mode": "patch"})


def frozen(obj):
    return obj | {"immutable": True}


def held(obj):
    return edited(obj, "metadata.finalizers", [HOLD])


def release_hold(kube, kind, name, namespace):
    kube.patch(kind, name, namespace, {"metadata": {"finalizers": None}})


def failing_job(name="doomed"):
    """Fails a run within moments, after every write has been made."""
    containers = [{"name": "main", "image": "example.test/app:crash"}]
    template = {"spec": {"containers": containers, "restartPolicy": "Never"}}
    return make("batch/v1", "Job", name, spec={"backoffLimit": 0, "template": template})


def live(kube, obj, namespace):
    kind = f"{obj['kind']}.{obj['apiVersion'].rpartition('/')[0]}"
    return kube.get(kind, obj["metadata"]["name"], namespace)


def uids(kube, objects, namespace):
    return [uid(live(kube, obj, namespace)) for obj in objects]


def pod_uids(kube, namespace, app=None):
    pods = kube.list("Pod", namespace, app and f"app={app}")
    return {uid(pod) for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def managers_of(obj):
    return {entry["manager"] for entry in obj["metadata"].get("managedFields", [])}
