import pytest

from kubestep.model.readiness import evidence_for, stuck_pods
from tests.objects import annotated, pod_template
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
    job,
    live,
    pod,
    workload,
)

ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}
UP = {"replicas": 2, "updatedReplicas": 2, "readyReplicas": 2, "availableReplicas": 2}


def deployment(spec=None, **status):
    return workload("Deployment", spec, **UP | status)


def stateful_set(spec=None, **status):
    revisions = {"currentRevision": "old", "updateRevision": "new"}
    return workload("StatefulSet", spec, **UP | revisions | status)


def daemon_set(spec=None, wanted=2, updated=2, available=2, **status):
    counts = {"updatedNumberScheduled": updated, "numberAvailable": available}
    obj = workload("DaemonSet", spec, desiredNumberScheduled=wanted, **counts, **status)
    return annotated(obj, {"deprecated.daemonset.template.generation": "2"})


def replica_set(name, image, *conditions):
    template = pod_template("web", image)
    template["metadata"]["labels"]["pod-template-hash"] = name
    fields = {"spec": {"template": template}, "status": {"conditions": list(conditions)}}
    return live("apps/v1", "ReplicaSet", name, owner=deployment(), **fields)


def refusing(message):
    report = condition("ReplicaFailure", message=message, lastTransitionTime=ago(60))
    return replica_set("new", IMAGE, report)


def overdue(blamed, age=1):
    details = {"message": f'ReplicaSet "{blamed}" has timed out', "lastUpdateTime": ago(age)}
    report = condition("Progressing", "False", reason="ProgressDeadlineExceeded", **details)
    return deployment(availableReplicas=1, conditions=[report])


def member(ordinal, revision, state=NO_IMAGE, **fields):
    labels = {"controller-revision-hash": revision}
    return pod(state, name=f"web-{ordinal}", age=30, owner=stateful_set(), labels=labels, **fields)


def daemon(generation):
    return pod(crashing(3), owner=daemon_set(), labels={"pod-template-generation": generation})


def partition(first):
    return {"updateStrategy": {"rollingUpdate": {"partition": first}}}


ROLLING = deployment(availableReplicas=1)
NEW, OLD = replica_set("new", IMAGE), replica_set("old", "example.test/app:1")
STARTING = stateful_set(readyReplicas=1)
GAVE_UP = condition("Failed", reason="BackoffLimitExceeded")

CASES = {
    "Deployment rolled out": ("ready", deployment()),
    "Deployment unobserved": ("waiting: not seen", deployment(observedGeneration=1)),
    "Deployment of old pods": ("waiting: 1 of 2 pods are updated", deployment(updatedReplicas=1)),
    "Deployment starting": ("waiting: 1 of 2 pods are available", ROLLING),
    "Deployment with an old pod left": ("waiting: yet to go", deployment(replicas=3)),
    "Deployment scaled to zero": ("ready", workload("Deployment", {"replicas": 0})),
    "Deployment paused": ("ready: paused", deployment({"paused": True}, updatedReplicas=0)),
    "Deployment's new pod crashes": (
        "failed: pod web-0: CrashLoopBackOff",
        ROLLING,
        NEW,
        pod(RUNNING, name="slow", owner=NEW, age=9),
        pod(crashing(3), owner=NEW),
    ),
    "Deployment's superseded pod crashes": (
        "waiting: available",
        ROLLING,
        OLD,
        NEW,
        pod(crashing(3), owner=OLD),
    ),
    "Deployment awaits nodes": (
        "waiting: available; pod web-0: is not scheduled",
        ROLLING,
        NEW,
        pod(owner=NEW, age=500, conditions=[UNSCHEDULED]),
    ),
    "Deployment's pods are refused": (
        "failed: PodSecurity",
        ROLLING,
        refusing('pods "a" is forbidden: violates PodSecurity'),
    ),
    "Deployment over quota": ("waiting: quota", ROLLING, refusing("is forbidden: exceeded quota")),
    "Deployment past its deadline": ("failed: ProgressDeadlineExceeded", overdue("new"), NEW),
    "Deployment restored after a deadline": ("waiting: available", overdue("old"), NEW, OLD),
    "Deployment changed after a deadline": ("waiting: available", overdue("new", age=700), NEW),
    "StatefulSet rolled out": ("ready", stateful_set()),
    "StatefulSet unobserved": ("waiting: not seen", stateful_set(observedGeneration=1)),
    "StatefulSet rolling": ("waiting: 1 of 2 pods are updated", stateful_set(updatedReplicas=1)),
    "StatefulSet at its partition": ("ready", stateful_set(partition(1), updatedReplicas=1)),
    "StatefulSet short of its partition": (
        "waiting: 0 of 1 pods are updated",
        stateful_set(partition(1), updatedReplicas=0),
    ),
    "StatefulSet OnDelete": ("ready: OnDelete", stateful_set(ON_DELETE, updatedReplicas=0)),
    "StatefulSet within minReadySeconds": (
        "waiting: available",
        stateful_set({"minReadySeconds": 9}, availableReplicas=1),
    ),
    "StatefulSet's new pod has no image": ("failed: pod web-1", STARTING, member(1, "new")),
    "StatefulSet's superseded pod has none": ("waiting: ready", STARTING, member(1, "bad")),
    "DaemonSet rolled out": ("ready", daemon_set()),
    "DaemonSet with no nodes": ("ready", daemon_set(wanted=0, updated=0, available=0)),
    "DaemonSet unobserved": ("waiting: not seen", daemon_set(observedGeneration=1)),
    "DaemonSet rolling": ("waiting: 1 of 2 pods are updated", daemon_set(updated=1)),
    "DaemonSet OnDelete": ("ready: OnDelete", daemon_set(ON_DELETE, updated=0)),
    "DaemonSet's new pod crashes": ("failed: pod web-0", daemon_set(available=1), daemon("2")),
    "DaemonSet's old pod crashes": ("waiting: available", daemon_set(available=1), daemon("1")),
    "ReplicaSet up": ("ready", workload("ReplicaSet", **UP)),
    "ReplicaSet starting": ("waiting: 0 of 2", workload("ReplicaSet")),
    "Job complete": ("ready", job(condition("Complete"))),
    "Job running": ("waiting: 0 of 3 completions", job(completions=3)),
    "Job suspended": ("ready: suspended", job(suspend=True)),
    "Job about to fail": ("failed: it failed", job(condition("FailureTarget"))),
    "Job failed": (
        "failed: BackoffLimitExceeded; pod web-0: container main exited with code 7",
        job(GAVE_UP),
        pod(container(exited(7)), owner=job(), phase="Failed"),
    ),
    "Job between tries": (
        "waiting: completions; pod web-0: container main exited with code 7",
        job(),
        pod(container(exited(7)), owner=job(), phase="Failed"),
    ),
    "Job with retries left": ("waiting: restart count 5", job(), pod(crashing(5), owner=job())),
    "Job with no image": ("failed: not found", job(), pod(NO_IMAGE, owner=job(), age=10)),
    "Job beside a stranger's pod": ("waiting: completions", job(), pod(NO_IMAGE, age=10)),
    "Job whose pods are refused": (
        "failed: serviceaccount",
        job(),
        event(job(), "FailedCreate", 'is forbidden: serviceaccount "a" not found'),
    ),
}


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_workload_is_judged_by_its_counts_and_its_current_pods(case):
    expect(*case)


STUCK = {
    "pod of the undone revision": (stateful_set(), [member(1, "bad")], ["web-1"]),
    "broken pod that the update mends": (stateful_set(), [member(1, "old")], ["web-1"]),
    "pod of the wanted revision": (stateful_set(), [member(1, "new")], []),
    "ready pod": (stateful_set(), [member(1, "bad", conditions=[condition("Ready")])], []),
    "good revision's pod starting slowly": (stateful_set(), [member(0, "old", RUNNING)], []),
    "old pod while the new one is down": (stateful_set(), [member(0, "old"), member(1, "new")], []),
    "below the partition": (stateful_set(partition(1)), [member(0, "bad")], []),
    "OnDelete": (stateful_set(ON_DELETE), [member(1, "bad")], []),
    "unobserved": (stateful_set(observedGeneration=1), [member(1, "bad")], []),
    "a stranger's pod": (stateful_set(), [pod(labels={"controller-revision-hash": "bad"})], []),
}


@pytest.mark.parametrize(("owner", "pods", "names"), STUCK.values(), ids=STUCK)
def test_only_pods_that_block_a_stateful_set_are_given_up(owner, pods, names):
    assert [each["metadata"]["name"] for each in stuck_pods(owner, pods)] == names


def test_pods_are_looked_for_with_the_workloads_whole_selector():
    terms = [{"key": "a", "operator": "NotIn", "values": ["x", "y"]}]
    terms += [{"key": "b", "operator": "DoesNotExist"}]
    obj = deployment({"selector": {"matchLabels": {"app": "web"}, "matchExpressions": terms}})
    selectors = {query.kind: query.label_selector for query in evidence_for(obj)}
    assert selectors["Pod"] == selectors["ReplicaSet"] == "app=web,a notin (x,y),!b"
