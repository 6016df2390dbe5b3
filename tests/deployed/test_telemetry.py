"""What the functions log and count, against what the manual and the alarm expect."""

import json

import pytest

from tests.deployed import stories

pytestmark = pytest.mark.xdist_group("stories")

OUTSIDE_THE_WORKFLOW = {"Trigger", "Watchdog"}
OF_ALL_RELEASES = {"ListReleases", "Survey", "Tally"}


def records(story, having):
    lines = (json.loads(line) for line in story.logs.splitlines() if line.startswith("{"))
    return [line for line in lines if having in line]


def test_every_log_line_names_its_release_run_leg_and_step(own_sandbox, played):
    steps = set()

    for story in played.values():
        for line in records(story, "message"):
            steps.add(line["step"])
            if line["step"] in OF_ALL_RELEASES:
                continue
            assert line["release"].startswith(f"{story.stack_name}/"), line
            assert own_sandbox.machine.find(line["run"]) or line["step"] == "Trigger", line
            assert line["step"] in OUTSIDE_THE_WORKFLOW or line["leg"] in ("forward", "back"), line

    assert steps == {function.step for function in own_sandbox.template.functions()}


def test_log_tells_the_way_back_from_the_way_forward(played):
    lines = records(played[stories.fail_and_restore], "leg")

    legs = [it["leg"] for it in lines if it["step"] == "Diff"]
    assert (legs[0], legs[-1]) == ("forward", "back")


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        (stories.read_every_source, 0),
        (stories.fail_and_restore, 0),
        (stories.fail_to_start, 0),
        (stories.fail_to_restore, 1),
        (stories.stop_on_the_way_back, 1),
    ],
)
def test_alarm_sees_the_runs_that_leave_objects_unrestored_and_no_others(
    own_sandbox, played, story, expected
):
    def alarm(name):
        return own_sandbox.template.property("RestoreFailedAlarm", name)

    seen = sum(
        sum(line[metric["Name"]])
        for line in records(played[story], "_aws")
        for group in line["_aws"]["CloudWatchMetrics"]
        for names in group["Dimensions"]
        for metric in group["Metrics"]
        if (group["Namespace"], metric["Name"]) == (alarm("Namespace"), alarm("MetricName"))
        and [{"Name": name, "Value": line[name]} for name in names] == alarm("Dimensions")
    )

    assert seen == expected
    assert (alarm("ComparisonOperator"), alarm("Threshold")) == ("GreaterThanThreshold", 0)
