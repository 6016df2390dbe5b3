"""The shipped drift machine, from its start to its metrics and events."""

import json
import re
import time

import pytest

from kubestep.features.drift.check import LONGEST_ERROR
from kubestep.features.drift.round_state import BATCH_SIZE, Batch, Findings, Listed, Round, Totals
from kubestep.features.drift.tally import without_the_mended
from kubestep.run.spec import Cluster
from kubestep.store.bucket import head_key
from kubestep.store.head import Head
from kubestep.store.names import Release
from kubestep_tools.sandbox.aws.account import arn
from kubestep_tools.sandbox.faults import Fault
from tests.drift.conftest import Drifting
from tests.objects import config_map, deployment, secret
from tests.support.app import App
from tests.support.builders import edited
from tests.support.interleaving import holding, write_to

pytestmark = pytest.mark.xdist_group("round")

MOST_HISTORY_EVENTS, MOST_PAYLOAD_BYTES = 25_000, 262_144
STATES = ("drifted", "mended", "unchecked")


@pytest.fixture
def release(provider):
    """Deploys a release with the ConfigMap `a`, and forgets it afterwards."""
    made = []

    def deploy(name, *objects, cluster=None, **more):
        namespace = f"{name.lower()}-{len(made)}-{provider.stack().name}"
        provider.kube.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
        )
        made.append(app := App(provider, provider.stack(), namespace, cluster, name))
        app.deploy(config_map("a", value="1"), *objects, **more)
        return app

    yield deploy
    for app in made:
        app.by_hand("forget")


@pytest.fixture
def events(provider, unique):
    """Returns the events that a rule for kubestep has delivered since it was last asked."""
    sqs, bridge = provider.client("sqs"), provider.client("events")
    queue = sqs.create_queue(QueueName=unique)["QueueUrl"]
    bridge.put_rule(Name=unique, EventPattern='{"source": ["kubestep"]}')
    bridge.put_targets(Rule=unique, Targets=[{"Id": "queue", "Arn": arn("sqs", unique)}])

    def received():
        messages = sqs.receive_message(QueueUrl=queue, MaxNumberOfMessages=10).get("Messages", [])
        return [json.loads(message["Body"]) for message in messages]

    return received


def metrics_in(logs):
    lines = (json.loads(line) for line in logs.splitlines() if '"_aws"' in line)
    return {k: v[0] for line in lines for k, v in line.items() if k.startswith("Releases")}


def named(*apps):
    return sorted(f"{app.cluster}/{app.release}" for app in apps)


def test_a_round_with_no_releases_clears_the_alarms(provider):
    mark = provider.log_mark()

    assert provider.check_drift()["output"]["counts"]["releases"] == 0

    assert set(metrics_in(provider.logs(mark)).values()) == {0}


def test_a_round_reports_mends_and_ignores_as_each_release_says(provider, release, unique):
    provider.eks.add_cluster(unique)
    reported, mended = release("Reported"), release("Mended", OnDrift="mend")
    ignored, lost = release("Ignored", OnDrift="ignore"), release("Lost", cluster=unique)
    for app in (reported, mended, ignored):
        Drifting(app).edit("a")
    provider.eks.remove_cluster(unique)
    mark = provider.log_mark()

    execution = provider.check_drift()

    output = execution["output"]
    assert [app.config_maps["a"] for app in (reported, mended, ignored)] == [
        "edited",
        "1",
        "edited",
    ]
    assert [output[it] for it in ("drifted", "mended", "unchecked")] == [
        named(reported),
        named(mended),
        named(lost),
    ]
    assert (Drifting(mended).last.objects, Drifting(ignored).last) == ([], None)
    assert f"There is no cluster {unique}" in Drifting(lost).last.error
    metrics = metrics_in(provider.logs(mark))
    assert metrics == {"ReleasesDrifted": 1, "ReleasesMended": 1, "ReleasesUnchecked": 1}
    alarms = ("DriftAlarm", "DriftCheckFailedAlarm")
    assert {provider.template.property(it, "MetricName") for it in alarms} < metrics.keys()


def test_5000_releases_that_all_need_mending_fit_in_a_round(provider, release):
    Drifting(release("Mended", OnDrift="mend")).edit("a")

    execution = provider.check_drift()

    history = provider.machine.history(execution["executionArn"])
    assert execution["output"]["counts"]["mended"] == 1
    assert (5000 // BATCH_SIZE + 1) * len(history) < MOST_HISTORY_EVENTS


def test_largest_state_of_a_round_fits():
    listed = [Listed(cluster="c" * 100, release="r" * 384, access=31)] * BATCH_SIZE
    texts = dict.fromkeys(("name", "arn", "endpoint", "login_function"), "x" * 150)
    cluster = Cluster(ca_pem="x" * 1200, version="1.34", created_at=time.time(), **texts)
    batch = Batch(listed_at=0, releases=listed, clusters=[cluster] * BATCH_SIZE, last=listed[0].key)
    named = dict.fromkeys(STATES, ["n" * 485] * 100)
    errors = dict.fromkeys(range(BATCH_SIZE), "e" * LONGEST_ERROR)

    state = Round(
        execution="x" * 200, batch=batch, totals=Totals(**named), findings=Findings(errors=errors)
    )

    assert len(state.model_dump_json()) < MOST_PAYLOAD_BYTES


def checked_in_full(provider):
    """Runs a round. Returns its output, and the releases that got an execution of their own."""
    mark = provider.log_mark()
    output = provider.check_drift()["output"]
    lines = (json.loads(it) for it in provider.logs(mark).splitlines() if '"step":"Begin"' in it)
    return output, {line["release"] for line in lines}


def test_only_what_is_new_gets_an_execution(provider, release, unique):
    secrets, name = provider.client("secretsmanager"), f"kubestep/{unique}"
    secrets.create_secret(Name=name, SecretString="first-password")
    referring = config_map("db", value=f"{{{{resolve:secretsmanager:{name}}}}}")
    busy, rotated = release("Busy", deployment("web")), release("Rotated", referring)
    added, gone = release("Added"), release("Gone")
    assert checked_in_full(provider)[1] == set()
    first = Drifting(busy).last
    assert (first.revision, first.objects, first.error) == (1, [], "")

    Drifting(busy).kubectl("rollout", "restart", "deployment/web")
    Drifting(added).kubectl("annotate", "configmap", "a", "note=typed-by-hand")
    Drifting(gone).kubectl("delete", "configmap", "a")
    secrets.put_secret_value(SecretId=name, SecretString="second-password")
    output, in_full = checked_in_full(provider)
    assert output["drifted"] == named(rotated, added, gone)
    assert in_full == {rotated.release, added.release, gone.release}
    assert Drifting(busy).last.checked_at > first.checked_at

    execution = provider.check_drift()
    history = json.dumps(provider.machine.history(execution["executionArn"]), default=str)
    assert not re.search("-password|typed-by-hand", history)

    Drifting(added).kubectl("annotate", "configmap", "a", "note-")
    output, in_full = checked_in_full(provider)
    assert output["drifted"] == named(rotated, gone)
    assert (in_full, output["unchecked"]) == ({rotated.release, added.release}, [])


def test_workload_that_a_rotation_has_yet_to_restart_is_drift(provider, release, unique):
    secrets, name = provider.client("secretsmanager"), f"kubestep/{unique}"
    secrets.create_secret(Name=name, SecretString="first-password")
    uses = [{"configMapRef": {"name": "db"}}]
    web = edited(deployment("web", replicas=0), "spec.template.spec.containers.0.envFrom", uses)
    referring = config_map("db", value=f"{{{{resolve:secretsmanager:{name}}}}}")
    app = release("Web", referring, web, RestartOnChange=True)
    assert checked_in_full(provider)[1] == set()
    secrets.put_secret_value(SecretId=name, SecretString="second-password")
    is_restart = write_to("web")
    with provider.intercept(lambda call: Fault.status(403) if is_restart(call) else None):
        app.refused_by_hand("reconcile")
    assert app.config_maps["db"] == "second-password"

    assert provider.check_drift()["output"]["drifted"] == named(app)


def test_damaged_revision_stops_no_other_releases_survey(provider, release):
    damaged, _ = release("Damaged"), release("Whole")
    s3, place = (
        provider.client("s3"),
        {"Bucket": provider.bucket, "Key": damaged.head.committed.key},
    )
    whole = s3.get_object(**place)["Body"].read()
    s3.put_object(**place, Body=whole[:10] + b"\xff" * 20)

    output, in_full = checked_in_full(provider)

    s3.put_object(**place, Body=whole)
    assert (output["unchecked"], in_full) == (named(damaged), {damaged.release})
    assert "is damaged" in Drifting(damaged).last.error


def test_drift_that_is_set_back_before_the_round_ends_raises_no_alarm(provider, release):
    mended, left = release("Mended"), release("Left")
    for app in (mended, left):
        Drifting(app).edit("a")
        Drifting(app).check()
    counted = Totals(counts={"drifted": 150}, drifted=named(mended, left))
    mended.by_hand("reconcile")

    totals = without_the_mended(left.store, counted)

    assert (totals.counts["drifted"], totals.drifted) == (149, named(left))


def test_quiet_round_goes_through_its_batches_in_four_states_each(provider, release):
    app = release("Web")
    head = app.head
    # Releases that have been deleted, whose names come before and after this one's.
    for number in range(BATCH_SIZE + 2):
        name = f"{'Az'[number % 2]}/Ended{number}"
        ended = Head(cluster=head.cluster, release=name)
        app.store.write(head_key(Release(head.cluster, name)), ended)
    batches = -(-len(list(app.store.releases())) // BATCH_SIZE)

    execution = provider.check_drift()

    assert len(provider.machine.states(execution["executionArn"])) == 4 * batches > 4
    assert execution["output"]["counts"] == {"releases": 1} | dict.fromkeys(STATES, 0)
    app.store.delete(key for key in app.store.keys("releases/") if "/Ended" in key)


def test_every_release_gets_a_check_of_its_own_if_the_survey_dies(provider, release):
    quiet, drifted = release("Quiet"), release("Drifted")
    Drifting(drifted).edit("a")

    with provider.intercept(lambda it: Fault.kill_before() if it.function == "Survey" else None):
        output, in_full = checked_in_full(provider)

    assert (output["drifted"], output["unchecked"]) == (named(drifted), [])
    assert in_full == {quiet.release, drifted.release}


def test_cluster_that_does_not_answer_hides_no_drift_and_costs_no_execution(provider, release):
    app = release("Web")
    Drifting(app).edit("a")
    provider.check_drift()

    with provider.intercept(lambda it: Fault.status(503) if it.service == "kubernetes" else None):
        output, in_full = checked_in_full(provider)

    assert (output["drifted"], output["unchecked"], in_full) == (named(app), named(app), set())
    assert "injected fault" in Drifting(app).last.error
    assert provider.check_drift()["output"]["unchecked"] == []


def test_survey_proves_nothing_once_a_run_has_come_after_it(provider, release):
    app = release("Web")

    with holding(provider, lambda call: call.function == "Tally") as has_arrived:
        started = provider.client("stepfunctions").start_execution(
            stateMachineArn=provider.drift_machine_arn
        )
        has_arrived()
        app.deploy(config_map("a", value="2"))

    assert provider.machine.wait(started["executionArn"])["output"]["unchecked"] == []
    assert Drifting(app).last is None


def test_rounds_leave_nothing_behind_and_announce_drift_once(provider, release, events):
    app = release("Web", secret("db", password="declared-value"))
    hand = Drifting(app)
    [ended] = events()
    provider.check_drift()
    keys = set(app.store.keys(""))
    hand.edit("a", "typed-by-hand")

    provider.check_drift()
    provider.check_drift()

    [found] = events()
    assert set(app.store.keys("")) == keys
    assert (ended["detail-type"], found["detail-type"]) == ("Run Ended", "Drift Detected")
    assert ended["detail"] | {"execution": ""} == {
        "provider": "kubestep",
        "cluster": app.cluster,
        "release": app.release,
        "execution": "",
        "action": "apply",
        "request_type": "Create",
        "by": None,
        "succeeded": True,
        "revision": 1,
        "counts": {"created": 2},
        "reason": "",
    }
    field = {"path": "data.value", "manager": "kubectl-patch", "added": False}
    assert found["detail"]["objects"] == [
        {"object": f"ConfigMap/{app.namespace}/a", "missing": False, "fields": [field]}
    ]
    hand.kubectl("delete", "secret", "db")
    provider.check_drift()
    assert [event["detail"]["object_count"] for event in events()] == [2]


def test_a_plans_files_and_no_others_fall_under_the_rule_that_expires_them(provider, release):
    app, s3 = release("Web"), provider.client("s3")
    rules = provider.template.property("Bucket", "LifecycleConfiguration")["Rules"]
    [rule] = [it for it in rules if it["Prefix"] == "runs/" and "ExpirationInDays" in it]

    folder = app.by_hand("plan")["outcome"].split("/", 3)[3].removesuffix("outcome.json")

    def tags(key):
        return s3.get_object_tagging(Bucket=provider.bucket, Key=key)["TagSet"]

    expiring = {key for key in app.store.keys("") if tags(key) == rule["TagFilters"]}
    assert expiring == set(app.store.keys(folder)) != set()
