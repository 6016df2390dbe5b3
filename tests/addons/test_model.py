import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubestep.features.addons import health, tags
from kubestep.features.addons.declare import read_addons
from kubestep.features.addons.live import live_object
from kubestep.features.addons.versions import Offer
from kubestep.inputs.properties.resources import parse_properties
from kubestep.inputs.properties.types import ADDONS_TYPE
from kubestep.model.errors import KubestepError
from kubestep.model.fields import addon_spec
from kubestep.model.json_schema import faults_in
from kubestep.model.objects.ownership import Ownership
from kubestep.store.record import Found
from kubestep_tools.sandbox.addons import CONFLICT, NO_NODES, TOO_FEW_PODS, Issue
from tests.support.addons import OTHER_ROLE, ROLE, coredns

UNSCHEDULED = Issue(TOO_FEW_PODS.code, "0/2 nodes are available: 2 Insufficient cpu.")


def read(auto_mode=False, **raw):
    properties = parse_properties(ADDONS_TYPE, {"ClusterName": "prod", **raw})
    objects, warnings = read_addons(ADDONS_TYPE, properties, auto_mode=auto_mode)
    return {obj["metadata"]["name"]: obj["spec"] for obj, _ in objects}, warnings


def live(status="ACTIVE", *issues, **fields):
    addon = {
        "addonName": "coredns",
        "addonArn": "arn:aws:eks:us-east-1:123456789012:addon/prod/coredns/id",
        "addonVersion": "v1",
        "modifiedAt": datetime.fromtimestamp(1000, UTC),
        "status": status,
        "health": {"issues": [issue._asdict() for issue in issues]},
    }
    return live_object(addon | fields, {})


def test_auto_mode_takes_a_default_addon_that_is_listed():
    assert list(read(auto_mode=True, Addons={"coredns": None})[0]) == ["coredns"]


def test_fargate_yields_to_the_users_keys_and_warns_without_coredns():
    specs, _ = read(Fargate="true", Addons=coredns({"computeType": "EC2"}))
    assert specs["coredns"]["configuration"] == {"computeType": "EC2"}
    assert "configuration" not in specs["kube-proxy"]
    assert "Fargate has no effect" in read(Fargate=True, Addons=coredns(Enabled=False))[1][0]


TWO_ROLES = [{"ServiceAccount": "dns", "RoleArn": role} for role in (ROLE, OTHER_ROLE)]


@pytest.mark.parametrize(
    ("addon", "message"),
    [
        ({"ConfigurationValues": "[1]"}, "Addons.coredns.ConfigurationValues must hold a map"),
        ({"ConfigurationValues": "a: b\nc: [d"}, "Addons.coredns.ConfigurationValues, line "),
        ({"ConfigurationValues": "a: {{resolve:ssm-secure:b}}"}, "Quote it"),
        ({"PodIdentityAssociations": TWO_ROLES}, "gives dns two roles"),
        ({"Tags": {"kubestep.io/origin": "created"}}, "are reserved"),
        ({"Tags": {"AWS:x": "y"}}, "are reserved"),
        ({"Tags": {"a": "x" * 257}}, "a value at most 256"),
        ({"Tags": {"a": "{{resolve:ssm-secure:b}}"}}, "Addons.coredns.Tags.a: a tag may hold only"),
        ({"Tags": {f"t{n}": "" for n in range(41)}}, "there are 41 tags"),
    ],
)
def test_bad_addon_is_refused_with_its_place(addon, message):
    with pytest.raises(KubestepError, match=message):
        read(Addons={"coredns": addon})


def offer(*versions, cluster="1.34"):
    fits = [{"clusterVersion": cluster}]
    return Offer.of([{"addonVersion": v, "compatibilities": fits} for v in versions], "1.34")


def test_versions_compare_as_numbers_and_need_no_v():
    ordered = ["v1.10.0-eksbuild.1", "v1.9.3-eksbuild.11", "v1.9.3-eksbuild.9", "v1.9-eksbuild.30"]
    offered = offer(*sorted(ordered))
    assert offered.versions == ordered
    assert offered.choose("1.9.3-eksbuild.9", None) == ordered[2]
    with pytest.raises(KubestepError, match="EKS names no default version"):
        offered.choose("default", None)


def test_version_for_another_cluster_is_not_offered_but_may_stay_installed():
    offered = offer("v1-eksbuild.1", cluster="1.33")
    assert offered.versions == []
    assert offered.choose("v1-eksbuild.1", installed="v1-eksbuild.1") == "v1-eksbuild.1"


def test_schema_faults_name_the_field_and_never_the_value():
    properties = {
        "count": {"type": "integer"},
        "mode": {"enum": ["a"]},
        "env": {"required": ["KEY"]},
        "replicas": {},
    }
    schema = json.dumps({"additionalProperties": False, "properties": properties})
    values = {"count": "hunter2", "mode": "hunter2", "env": {}, "replica": "hunter2"}
    assert faults_in(values, schema) == [
        "ConfigurationValues has no key replica. Did you mean replicas?",
        "ConfigurationValues.count must be of type integer.",
        "ConfigurationValues.env needs KEY.",
        'ConfigurationValues.mode breaks the rule enum: ["a"].',
    ]


@pytest.mark.parametrize(
    "schema",
    [
        "No configuration support",
        '{"$ref": "urn:example:elsewhere"}',
        '{"properties": {"a": {"pattern": "\\\\p{L}"}}}',
        '{"properties": {"a": {"type": "text"}}}',
    ],
)
def test_schema_that_cannot_be_used_leaves_the_verdict_to_eks(schema):
    assert faults_in({"a": "b"}, schema) is None


def test_true_is_not_one_and_no_configuration_is_an_empty_one():
    assert addon_spec.needs_update({"configuration": {"a": 1}}, {"configuration": {"a": True}})
    assert live(configurationValues="{}")["spec"] == live()["spec"]


def test_giving_back_leaves_what_others_changed_since():
    paths = [("version",), ("configuration",), ("tags", "added")]
    found = Found(object=live(configurationValues='{"a": 1}'), displaced=paths)
    written = {"version": "v2", "configuration": {"a": 2}, "tags": {"added": "x"}}
    now = written | {"version": "v3", "tags": {"added": "x", "theirs": "y"}}
    assert addon_spec.given_back(now, written, found) == {
        "version": "v3",
        "configuration": {"a": 1},
        "tags": {"theirs": "y"},
    }


def test_plan_hides_the_configuration_that_another_release_wrote():
    (change,) = addon_spec.explained({"configuration": {"key": "hunter2"}}, {}, [], is_foreign=True)
    assert (change.path, change.old, change.new) == ("spec.configuration.key", "[redacted]", None)


RELEASES = st.sampled_from(["a/A", "a/B", "b/A", f"{'s' * 128}/{'L' * 255}"])
CLAIMS = st.lists(RELEASES, unique=True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(CLAIMS, CLAIMS, RELEASES)
def test_any_claims_fit_in_tags_and_come_back_in_order(before, after, writer):
    present = tags.marks_for(Ownership(claims=before), "id", {}, writer)
    ownership = Ownership(claims=after, origin="created" if after else "borrowed")
    marks = tags.marks_for(ownership, "id", present, writer)

    assert Ownership.of(live(tags=marks)) == ownership
    tags.check({f"x{key}": value for key, value in marks.items()}, "marks")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(CLAIMS, RELEASES)
def test_joining_and_leaving_never_rewrite_another_releases_tag(claims, writer):
    standing = Ownership(claims=claims)
    present = tags.marks_for(standing, "id", {}, "")
    own_keys = tags.marks_for(Ownership(claims=[writer], kept_by="a"), "id", {}, writer).keys()
    for ownership in (standing.written_by(writer), standing.without(writer)):
        written = dict(tags.marks_for(ownership, "id", present, writer).items() - present.items())
        assert written.keys() <= own_keys


@pytest.mark.parametrize(
    ("status", "issues", "has_nodes", "seconds", "state"),
    [
        ("ACTIVE", [], None, 0, "ready"),
        ("CREATING", [], None, 900, "waiting"),
        ("CREATING", [NO_NODES], None, 0, "ready"),
        ("CREATE_FAILED", [NO_NODES], None, 0, "failed"),
        ("UPDATE_FAILED", [CONFLICT], None, 0, "failed"),
        ("DEGRADED", [TOO_FEW_PODS], False, 900, "ready"),
        ("DEGRADED", [TOO_FEW_PODS], True, 179, "waiting"),
        ("DEGRADED", [TOO_FEW_PODS], True, 181, "failed"),
        ("DEGRADED", [UNSCHEDULED], None, 181, "failed"),
        ("DEGRADED", [NO_NODES, CONFLICT], None, 181, "failed"),
    ],
)
def test_health_asks_the_cluster_only_where_eks_leaves_it_open(
    status, issues, has_nodes, seconds, state
):
    def ask():
        assert has_nodes is not None
        return has_nodes

    verdict = health.judge_addon(live(status, *issues), ask, began_at=0, now=1000 + seconds)
    assert verdict.state == state


@pytest.mark.parametrize(
    ("status", "state"), [("Cancelled", "failed"), ("Failed", "ready"), ("InProgress", "waiting")]
)
def test_update_that_failed_only_for_want_of_nodes_is_excused(status, state):
    errors = [{"errorCode": NO_NODES.code, "errorMessage": NO_NODES.message}]
    update = {"id": "1", "status": status, "errors": errors}
    assert health.judge_update(update, lambda: True).state == state
