import pytest

from tests.readiness.live import (
    IMAGE,
    NO_IMAGE,
    RUNNING,
    UNSCHEDULED,
    ago,
    condition,
    container,
    crashing,
    event,
    exited,
    expect,
    held,
    pod,
)

DENIED = held("ErrImagePull", "403 Forbidden")
NO_SECRET = held("CreateContainerConfigError", 'secret "db" not found')
BACKING_OFF = pod(held("ImagePullBackOff", "Back-off pulling image"), age=200)
CREATING = pod(held("ContainerCreating"), age=200)
NO_VOLUME = 'MountVolume.SetUp failed for volume "a" : configmap "settings" not found'
GATED = condition("Ready", "False", reason="ReadinessGatesNotReady", message="target-health")


def pull_failed(answer, **when):
    return event(BACKING_OFF, "Failed", f'Failed to pull image "{IMAGE}": {answer}', **when)


CASES = {
    "ready": ("ready", pod(RUNNING, conditions=[condition("Ready")])),
    "finished": ("ready", pod(phase="Succeeded")),
    "failed": ("failed: exited with code 3", pod(container(exited(3)), phase="Failed")),
    "evicted": ("failed: Evicted: low", pod(phase="Failed", reason="Evicted", message="low")),
    "slow start": ("waiting: running but not ready", pod(RUNNING, age=3000)),
    "slow pull": ("waiting: Pending", CREATING),
    "readiness gate": (
        "waiting: target-health",
        pod(RUNNING | {"ready": True}, conditions=[GATED]),
    ),
    "unschedulable": ("waiting: Insufficient cpu", pod(age=3000, conditions=[UNSCHEDULED])),
    "no such image, just now": ("waiting: not found", pod(NO_IMAGE, age=9)),
    "no such image": (f"failed: {IMAGE}: not found", pod(NO_IMAGE, age=10)),
    "no such image, on a node that came late": (
        "waiting: not found",
        pod(NO_IMAGE, age=300, startTime=ago(2)),
    ),
    "no such init image": ("failed: not found", pod(age=10, initContainerStatuses=[NO_IMAGE])),
    "malformed image": ("failed: InvalidImageName", pod(held("InvalidImageName"), age=10)),
    "pull denied, just now": ("waiting: 403", pod(DENIED, age=59)),
    "pull denied": ("failed: 403", pod(DENIED, age=60)),
    "pull denied, told by an Event": ("failed: 403", BACKING_OFF, pull_failed("403", first=190)),
    "long pull broken once": ("waiting: EOF", BACKING_OFF, pull_failed("EOF", first=5)),
    "pull throttled by the node": (
        "waiting: QPS",
        pod(held("ErrImagePull", "pull QPS exceeded"), age=99),
    ),
    "missing Secret, just now": ('waiting: secret "db"', pod(NO_SECRET, age=59)),
    "missing Secret": ('failed: secret "db" not found', pod(NO_SECRET, age=60)),
    "runtime error": (
        "failed: RunContainerError",
        pod(held("RunContainerError", "hunter2"), age=60),
    ),
    "missing volume": ("failed: settings", CREATING, event(CREATING, "FailedMount", NO_VOLUME)),
    "volume that was missing only at first": (
        "waiting: settings",
        CREATING,
        event(CREATING, "FailedMount", NO_VOLUME, age=190),
    ),
    "volume still on another node": (
        "waiting: Multi-Attach",
        CREATING,
        event(CREATING, "FailedAttachVolume", "Multi-Attach error"),
    ),
    "one crash": ("waiting: restart count 1", pod(crashing(1), age=300)),
    "two quick crashes": ("waiting: restart count 2", pod(crashing(2), age=20)),
    "two slow crashes": ("failed: restart count 2", pod(crashing(2), age=60)),
    "crash loop": ("failed: CrashLoopBackOff: container main exited with code 1", pod(crashing(3))),
    "out of memory": ("failed: 137 (OOMKilled)", pod(crashing(3, code=137, reason="OOMKilled"))),
    "running again after crashes": ("waiting: not ready", pod(RUNNING | {"restartCount": 9})),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_pod_fails_only_when_waiting_will_not_help(case):
    expect(*case)


@pytest.mark.parametrize(
    ("state", "began", "expected"),
    [
        (crashing(50), 30, "waiting: restart count 50"),
        (crashing(50, age=200), 100, "waiting: restart count 50"),
        (crashing(50), 100, "failed: restart count 50"),
        (NO_SECRET, 30, "waiting: db"),
        (NO_SECRET, 60, "failed: db"),
    ],
)
def test_trouble_from_before_the_run_gets_time_to_be_mended_by_it(state, began, expected):
    expect(expected, pod(state, age=9000), began=began)


def test_pod_from_the_runs_first_second_is_a_new_one():
    expect("failed: restart count 3", pod(crashing(3), age=30), began=29.5)
