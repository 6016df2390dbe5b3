"""`Alarms` and `BakeSeconds`."""

import json
import re

import boto3
import pytest

from kubestep.inputs.properties.resources import parse_properties
from kubestep.inputs.properties.types import ADDONS_TYPE, MANIFEST_TYPE
from kubestep.model.errors import KubestepError
from kubestep_tools.sandbox.faults import Fault
from tests.gates.alarms import Alarm, baking, on_write
from tests.objects import annotated, config_map
from tests.support.answers import failed, ok

# Longer than any test waits, so that only the test ends the bake.
LONG = 900


def settings(value, name="settings"):
    return config_map(name, value=value)


def test_alarm_undoes_the_deploy_before_anything_is_pruned(app, alarm):
    app.deploy(settings("old"), settings("old", "leaving"))
    leaving = app.get("ConfigMap", "leaving")
    pending = baking(app, app.start(settings("new"), Alarms=[alarm.name], BakeSeconds=LONG))
    assert app.config_maps == {"settings": "new", "leaving": "old"}

    alarm.set("ALARM", "7 errors in a minute")

    reason = failed(pending.wait()).reason
    assert f"Alarm {alarm.name} went off: 7 errors in a minute. Restored revision 1." in reason
    assert app.config_maps == {"settings": "old", "leaving": "old"}
    assert app.get("ConfigMap", "leaving") == leaving


def test_quiet_bake_waits_in_the_state_machine_and_then_prunes(app, alarm):
    app.deploy(settings("old"), settings("old", "leaving"))

    answer = app.deploy(settings("new"), Alarms=[alarm.arn], BakeSeconds=3)

    assert app.config_maps == {"settings": "new"}
    entered = [
        (event["stateEnteredEventDetails"]["name"], event["timestamp"])
        for event in answer.history()
        if event["type"] == "TaskStateEntered"
    ]
    names = [name for name, _ in entered]
    assert names[-4:] == ["Bake", "Verify", "Prune", "Finish"]
    assert (entered[-2][1] - entered[names.index("Bake")][1]).total_seconds() >= 3


@pytest.mark.parametrize("is_composite", [False, True], ids=["metric", "composite"])
def test_alarm_that_recovers_before_the_bake_still_counts(sandbox, app, alarm, is_composite):
    watched = alarm
    if is_composite:
        rule = f'ALARM("{alarm.name}") AND NOT FALSE'
        watched = Alarm(sandbox.client("cloudwatch"), f"all {alarm.name}", rule)

    with on_write(sandbox, lambda: (alarm.set("ALARM"), alarm.set("OK", "Calm again"))):
        reason = app.refusal(settings("new"), Alarms=[watched.name], BakeSeconds=0)

    assert f"Alarm {watched.name} went off: " in reason
    assert "Calm again" not in reason
    assert app.config_maps == {}


def test_alarm_that_was_already_on_lets_a_fix_ship_unless_it_goes_off_anew(sandbox, app, alarm):
    gates = {"Alarms": [alarm.name], "BakeSeconds": 0}
    alarm.set("ALARM")

    assert "was already on" in app.deploy(settings("fix"), **gates).reason
    with on_write(sandbox, lambda: (alarm.set("OK"), alarm.set("ALARM", "Again"))):
        assert "went off: Again" in app.refusal(settings("worse"), **gates)
    with on_write(sandbox, lambda: alarm.set("OK")):
        assert alarm.name not in (app.deploy(settings("better"), **gates).reason or "")


def test_alarm_in_another_region_is_watched_by_its_arn(sandbox, app, unique):
    keys = {"aws_access_key_id": "operator", "aws_secret_access_key": "secret"}
    client = boto3.client("cloudwatch", "eu-west-1", endpoint_url=sandbox.endpoint_url, **keys)
    alarm = Alarm(client, unique)

    with on_write(sandbox, lambda: alarm.set("ALARM")):
        assert "went off" in app.refusal(settings("a"), Alarms=[alarm.arn], BakeSeconds=0)


def test_object_that_breaks_during_the_bake_undoes_the_deploy(sandbox, kube, app, alarm):
    watched = annotated(settings("a"), {"kubestep.io/fail": "jsonpath={.data.broken}"})

    def break_it(call):
        if (call.function, call.service) == ("Bake", "monitoring"):
            kube.patch("ConfigMap", "settings", app.namespace, {"data": {"broken": "yes"}})

    with sandbox.intercept(break_it):
        assert "broken" in app.refusal(watched, Alarms=[alarm.name], BakeSeconds=0)


def test_bad_gates_are_refused_before_any_write(sandbox, app, alarm):
    elsewhere = alarm.arn.replace("us-east-1", "eu-west-1")
    foreign = alarm.arn.replace("123456789012", "210987654321")

    with sandbox.cluster_requests() as requests:
        missing = app.refusal(settings("a"), Alarms=[alarm.name, "typo", elsewhere, foreign])
        too_long = app.refusal(settings("a"), Alarms=[alarm.name], TimeoutSeconds=300)

    assert re.findall(r"Alarm (.*?) does not exist", missing) == ["typo", elsewhere, foreign]
    assert "A bake of 300 s does not fit in the run's 300 s" in too_long
    assert not requests.writes


def test_plan_checks_the_alarms_that_are_known_and_does_not_bake(app, alarm):
    def properties(*alarms):
        return app.properties(settings("a"), Alarms=alarms, BakeSeconds=LONG)

    app.by_hand("plan", properties=properties(alarm.name, "unresolved-new-alarm"))
    assert "typo does not exist" in app.refused_by_hand("plan", properties=properties("typo"))


def test_no_undo_looks_at_the_alarms(sandbox, app, alarm):
    gates = {"Alarms": [alarm.name], "BakeSeconds": 0}
    app.deploy(settings("1"), **gates)
    app.deploy(settings("2"), **gates)
    alarm.delete()

    with sandbox.intercept() as calls:
        ok(app.roll_back())
        app.by_hand("rollback", revision=2)
        app.by_hand("reconcile")
        ok(app.delete())

    assert [call for call in calls if call.service == "monitoring"] == []


def test_deploy_is_not_verified_if_the_alarms_cannot_be_read(sandbox, app, alarm):
    def refuse(call):
        return (
            Fault.status(403) if (call.function, call.service) == ("Bake", "monitoring") else None
        )

    with sandbox.intercept(refuse):
        assert "CloudWatch answered" in app.refusal(settings("a"), Alarms=[alarm.name])
    with on_write(sandbox, alarm.delete):
        assert "was deleted during the deploy" in app.refusal(settings("a"), Alarms=[alarm.name])
    assert app.config_maps == {}


def _at_the_bake(**changes):
    """Edits the pointer as it reaches the bake, so that no test has to wait for its clocks."""

    def edit(definition):
        states = definition["States"]
        for choice in states["After Apply"]["Choices"]:
            if choice["Next"] == "Bake":
                choice["Next"] = "Edit"
        ((name, path),) = changes.items()
        states["Edit"] = {
            "Type": "Pass",
            "InputPath": path,
            "ResultPath": f"$.{name}",
            "Next": "Bake",
        }

    return edit


def test_outage_that_lasts_to_the_end_of_the_time_undoes_the_deploy(sandbox, app, alarm):
    def fail(call):
        return (
            Fault.status(503) if (call.function, call.service) == ("Bake", "monitoring") else None
        )

    with sandbox.intercept(fail), sandbox.machine.edited(_at_the_bake(deadline="$.wave_began_at")):
        reason = app.refusal(settings("a"), Alarms=[alarm.name], BakeSeconds=0)

    assert "The alarms could not be read to the bake's end" in reason
    assert app.config_maps == {}


def test_bake_is_never_cut_short_to_fit(sandbox, app, alarm):
    with sandbox.machine.edited(_at_the_bake(deadline="$.wave_began_at")):
        reason = app.refusal(settings("a"), Alarms=[alarm.name], BakeSeconds=LONG)

    assert f"was left for a bake of {LONG} s" in reason


def test_newer_request_takes_over_during_a_bake_and_has_its_own(app, alarm):
    app.deploy(settings("old"))
    first = baking(app, app.start(settings("new"), Alarms=[alarm.name], BakeSeconds=LONG))

    second = baking(app, app.start(settings("new"), Alarms=[alarm.name], BakeSeconds=LONG + 1))
    assert "A newer request" in failed(first.wait()).reason
    alarm.set("ALARM")

    assert "went off" in failed(second.wait()).reason
    assert app.config_maps == {"settings": "old"}
    assert (app.head.current, app.head.lock, app.head.unfinished) == (1, None, None)


def test_alarm_undoes_a_change_to_an_addon(sandbox, stack, site, alarm):
    resource = stack.resource("Gated", ADDONS_TYPE)
    cluster = {"ClusterName": site.cluster.name}
    ok(resource.create(**cluster))
    gates = {"Alarms": [alarm.name], "BakeSeconds": 0, "RunTests": True}

    with sandbox.intercept(
        lambda it: alarm.set("ALARM") if it.operation == "UpdateAddon" else None
    ):
        assert "went off" in failed(resource.update(**cluster, Fargate=True, **gates)).reason

    addon = sandbox.client("eks").describe_addon(clusterName=site.cluster.name, addonName="coredns")
    assert not json.loads(addon["addon"].get("configurationValues") or "{}")


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"BakeSeconds": "60"}, "BakeSeconds is how long to watch Alarms"),
        ({"Alarms": ["a"], "BakeSeconds": "-1"}, "from 0 to 1800"),
        ({"Alarms": [""]}, "name or the ARN of a CloudWatch alarm"),
        ({"Alarms": ["arn:aws:sns:us-east-1:123456789012:topic"]}, "name or the ARN"),
    ],
)
def test_malformed_gate_is_named(given, fault):
    with pytest.raises(KubestepError, match=fault):
        parse_properties(MANIFEST_TYPE, {"ClusterName": "a", "Manifest": "[]"} | given)
