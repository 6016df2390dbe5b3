"""Readiness from outside. The timeout is 20 minutes, so a failure here is a verdict."""

from contextlib import contextmanager

import pytest

from tests.objects import (
    CRASHING_IMAGE,
    GOOD_IMAGE,
    MISSING_IMAGE,
    config_map,
    deployment,
    job,
    manifest,
    pod_template,
    stateful_set,
    uid,
    volume_claim,
)
from tests.ordering.releases import after
from tests.readiness.live import RUNNING, condition, waits_for


@pytest.fixture
def create(stack, namespace):
    def run(*objects, **properties):
        resource = stack.resource("App")
        return resource.create(Manifest=manifest(*objects), Namespace=namespace, **properties)

    return run


@pytest.fixture
def creating(sandbox, stack, kube, namespace):
    """Starts a Create, and expects it to succeed once the block is over.

    The block gets a function that returns when Verify has come back to a path that it has read.
    """

    @contextmanager
    def run(*objects):
        reads = []

        def note(call):
            if call.function == "Verify":
                reads.append(call.path)

        def polled(suffix):
            reads.clear()
            kube.wait_for(lambda: sum(path.endswith(suffix) for path in reads) >= 2)
            assert not pending.answers

        with sandbox.intercept(note):
            properties = {"Manifest": manifest(*objects), "Namespace": namespace}
            pending = stack.resource("Waiting").send("Create", properties)
            yield polled
            answer = pending.wait()
        assert answer.ok, answer.reason

    return run


def test_image_that_cannot_be_pulled_fails_with_the_pods_reason(create, kube, namespace):
    answer = create(deployment("web", image=MISSING_IMAGE))
    assert answer.reason.startswith(f"Deployment/{namespace}/web: pod web-")
    assert f"{MISSING_IMAGE}: not found" in answer.reason
    assert kube.get("Deployment", "web", namespace) is None


def test_crashing_stateful_set_fails_and_its_stuck_pod_is_replaced(stack, kube, namespace):
    resource = stack.resource("App")
    assert resource.create(Manifest=manifest(stateful_set("db")), Namespace=namespace).ok

    bad = manifest(stateful_set("db", image=CRASHING_IMAGE))
    answer = resource.update(Manifest=bad, Namespace=namespace)

    assert "pod db-0: CrashLoopBackOff: container main exited with code 1" in answer.reason
    assert "Restored revision 1." in answer.reason
    (container,) = kube.get("Pod", "db-0", namespace)["status"]["containerStatuses"]
    assert (container["image"], container["ready"]) == (GOOD_IMAGE, True)


def test_unschedulable_pod_and_slow_start_are_waited_out(creating, kube, namespace):
    def pod_with(name):
        pods = kube.list("Pod", namespace)
        return next((p for p in pods if name in str(p["status"].get("conditions"))), None)

    template = pod_template("web", nodeSelector={"pool": "coming"})
    with creating(deployment("web", template=template)) as polled:
        name = kube.wait_for(lambda: pod_with("Unschedulable"))["metadata"]["name"]
        polled("/pods")
        # The test plays the new node, since the sandbox's own starts every pod at once.
        slow = RUNNING | {
            "restartCount": 1,
            "ready": False,
            "imageID": "",
            "state": {"running": {}},
        }
        status = {"phase": "Running", "containerStatuses": [slow], "conditions": []}
        kube.patch("Pod", name, namespace, {"status": status}, "status")
        polled("/pods")
        status = {"conditions": [condition("Ready")]}
        kube.patch("Pod", name, namespace, {"status": status}, "status")


def test_crashes_from_before_the_last_wave_are_not_held_against_a_pod(creating, kube, namespace):
    def restarts():
        statuses = (pod["status"].get("containerStatuses") for pod in kube.list("Pod", namespace))
        return max((each[0]["restartCount"] for each in statuses if each), default=0)

    slow = waits_for(config_map("slow"), "jsonpath={.data.state}=done")
    needed = after(config_map("needed"), "ConfigMap/slow")
    with creating(deployment("web", image=CRASHING_IMAGE), slow, needed) as polled:
        kube.wait_for(lambda: restarts() >= 3)
        kube.patch("ConfigMap", "slow", namespace, {"data": {"state": "done"}})
        polled("/pods")
        # The sandbox's pods cannot recover by themselves.
        (pod,) = kube.list("Pod", namespace)
        mended = {"spec": {"containers": [pod["spec"]["containers"][0] | {"image": GOOD_IMAGE}]}}
        kube.patch("Pod", pod["metadata"]["name"], namespace, mended)


def test_claim_awaiting_its_first_pod_and_unawaited_workload_are_ready(create, kube, namespace):
    broken = waits_for(deployment("web", image=MISSING_IMAGE), "false")
    answer = create(volume_claim("data"), broken)
    assert answer.ok, answer.reason
    assert kube.get("PersistentVolumeClaim", "data", namespace)["status"]["phase"] == "Pending"


def test_wait_false_succeeds_with_a_broken_workload(create, kube, namespace):
    answer = create(deployment("web", image=MISSING_IMAGE), Wait=False)
    assert answer.ok, answer.reason
    assert not kube.get("Deployment", "web", namespace)["status"].get("availableReplicas")


def test_job_that_deletes_itself_at_once_still_fails_the_run(create):
    answer = create(job("migrate", image=CRASHING_IMAGE, backoffLimit=0, ttlSecondsAfterFinished=0))
    assert not answer.ok
    assert "BackoffLimitExceeded" in answer.reason


def test_job_that_deleted_itself_is_not_run_again_by_an_unrelated_update(
    sandbox, stack, kube, namespace
):
    resource, task = stack.resource("App"), job("migrate", ttlSecondsAfterFinished=0)
    assert resource.create(Manifest=manifest(task), Namespace=namespace).ok
    kube.wait_for(lambda: kube.get("Job", "migrate", namespace) is None)

    with sandbox.intercept() as calls:
        assert resource.update(Manifest=manifest(task, config_map("a")), Namespace=namespace).ok

    assert kube.get("ConfigMap", "a", namespace)
    assert [call.path for call in calls if call.is_write and "/jobs" in call.path] == []


def test_wait_rules_hold_the_answer_until_they_are_met(creating, kube, namespace):
    flag = waits_for(config_map("flag"), "jsonpath={.data.state}=done")
    task = waits_for(job("task", suspend=True), "condition=Complete")
    with creating(flag, task) as polled:
        polled("/configmaps/flag")
        kube.patch("ConfigMap", "flag", namespace, {"data": {"state": "done"}})
        polled("/jobs/task")
        kube.patch("Job", "task", namespace, {"spec": {"suspend": False}})


def test_dependency_in_another_release_is_awaited_and_never_touched(
    stack, creating, kube, namespace
):
    other, unawaited = stack.resource("Database"), {"Namespace": namespace, "Wait": False}
    assert other.create(Manifest=manifest(stateful_set("db", image=MISSING_IMAGE)), **unawaited).ok
    stuck = kube.wait_for(lambda: kube.get("Pod", "db-0", namespace))
    assert other.update(Manifest=manifest(stateful_set("db")), **unawaited).ok

    with creating(after(config_map("settings"), "StatefulSet/db")) as polled:
        polled("/pods")
        assert uid(kube.get("Pod", "db-0", namespace)) == uid(stuck)
        assert kube.get("ConfigMap", "settings", namespace) is None
        kube.delete("Pod", "db-0", namespace)
    assert kube.get("ConfigMap", "settings", namespace)
