"""A plan predicts the stack's update, and nothing that stands in for a value fails it."""

import pytest

from kubestep.features.plans.placeholders import may_be_at_fault
from kubestep.features.plans.siblings import Siblings
from kubestep.inputs.properties.types import ADDONS_TYPE, CHART_TYPE
from kubestep.inputs.template.intrinsics import Value
from kubestep_tools.cli.inputs.stacks.changes import Changes
from kubestep_tools.cli.inputs.stacks.stand_ins import earlier_values
from tests.charts.building import chart, tgz
from tests.objects import config_map, deployment, job, manifest, namespace_named, secret

ARN = {"Fn::GetAtt": "New.Arn"}
ROLE = {"Type": "AWS::IAM::Role", "Properties": {"RoleName": "brand-new"}}
DEPLOYED = {
    "Conditions": {"Is": {"Fn::Equals": ["a", "a"]}},
    "Mappings": {"Map": {"a": {"b": "c"}}},
    "Resources": {
        "Key": {"Type": "Key"},
        "Queue": {"Type": "Queue", "Properties": {"Key": {"Fn::If": ["Is", {"Ref": "Key"}, ""]}}},
        "Topic": {"Type": "Topic", "Properties": {"Name": {"Fn::FindInMap": ["Map", "a", "b"]}}},
        "Custom": {"Type": "Custom", "Properties": {"ServiceToken": {"Ref": "Image"}}},
        "Image": {"Type": "Image", "Properties": {"Id": "{{resolve:ssm:/image}}"}},
        "Pinned": {"Type": "Image", "Properties": {"Id": "{{resolve:ssm:/image:3}}"}},
    },
}


@pytest.mark.parametrize(
    ("node", "section", "entry", "is_stable"),
    [
        ({"Fn::Sub": "${Queue.Arn} ${!Gone} ${AWS::Region}"}, "Resources", {}, True),
        ({"Fn::Sub": ["${Gone}", {"Gone": {"Ref": "Topic"}}]}, "Resources", {}, True),
        ({"Ref": "Queue"}, "Resources", {"Key": {"Type": "Key", "Metadata": {"a": "b"}}}, True),
        ({"Ref": "Queue"}, "Resources", {"Key": {"Type": "Key", "Properties": {"a": "b"}}}, False),
        ({"Ref": "Queue"}, "Conditions", {"Is": {"Fn::Equals": ["a", "b"]}}, False),
        ({"Fn::GetAtt": ["Topic", "Arn"]}, "Mappings", {"Map": {"a": {"b": "d"}}}, False),
        ({"Ref": "New"}, "Resources", {"New": {"Type": "Key"}}, False),
        ({"Ref": "Image"}, "Resources", {}, False),
        ({"Ref": "Custom"}, "Resources", {}, True),
        ({"Ref": "Pinned"}, "Resources", {}, True),
        ({"Fn::GetStackOutput": {"StackName": "other"}}, "Resources", {}, False),
    ],
)
def test_a_value_stays_only_if_all_that_it_refers_to_does(node, section, entry, is_stable):
    template = DEPLOYED | {section: DEPLOYED[section] | entry}

    changes = Changes(template, DEPLOYED, DEPLOYED["Resources"], lambda _: None)

    assert changes.is_stable(node) == is_stable


@pytest.mark.parametrize(
    ("expression", "sent", "found"),
    [
        ("unresolved-a:v1", "host:5000/app:v1", {"unresolved-a": "host:5000/app"}),
        ("unresolved-a:v2", "app:v1", {}),
        (
            ["<unresolved-a|unresolved-a-b>"],
            ["<1|2>"],
            {"unresolved-a": "1", "unresolved-a-b": "2"},
        ),
        ("unresolved-aunresolved-a-b", "12", {}),
    ],
)
def test_what_was_last_sent_shows_what_an_attribute_was(expression, sent, found):
    assert earlier_values(Value(expression, ["A", "A.B"]), sent) == found


@pytest.mark.parametrize(
    ("reason", "may_be"),
    [
        (".spec.ports[0].port: expected numeric (int or float), got string", True),
        ("spec.ports cannot be changed in place.", True),
        ("quantities must match the regular expression", True),
        ('spec.type: Unsupported value: "unresolved-a"', True),
        (".spec.colour: field not declared in schema", False),
        ("spec.ports[0].name: Invalid value", False),
    ],
)
def test_a_refusal_stands_if_it_is_all_about_other_fields(reason, may_be):
    assert may_be_at_fault({"spec": {"ports": [{"port": "unresolved-a"}]}}, reason) == may_be
    assert not may_be_at_fault({"spec": {"ports": [{"port": "80"}]}}, reason)


def test_without_the_deployed_template_an_unresolved_value_is_never_unchanged(
    kubestep, deploy, template, resource
):
    web = config_map("web", image="${Image}")
    deploy("Web", web, Substitutions={"Image": "registry/app:v1"})

    def plan(tag):
        values = {"Image": {"Fn::Sub": f"${{Repo.RepositoryUri}}:{tag}"}}
        resources = {
            "Web": resource(web, Substitutions=values),
            "Repo": {"Type": "AWS::ECR::Repository"},
        }
        return kubestep("plan", "-t", template("t.json", resources))

    same, changed = plan("v1"), plan("v2")

    assert (same.status, changed.status) == (1, 1)
    assert same.words[-1] == "Plan: 1 unchanged, the rest is known after the deploy."
    assert "unresolved-repo-repositoryuri:v2" in changed.out


def test_nothing_that_is_new_in_the_template_fails_its_plan(kubestep, template, resource, sandbox):
    def using(*objects, **properties):
        return resource(*objects, Substitutions={"New": ARN}, **properties)

    def reference(name):
        return f"{{{{resolve:secretsmanager:{name}:SecretString:password}}}}"

    scaled = deployment("scaled")
    scaled["spec"]["replicas"] = "${New}"
    schema = '{"properties": {"arn": {"pattern": "^arn:"}}}'
    archive = sandbox.upload(tgz(chart(config_map("chart"), files={"values.schema.json": schema})))
    addons = resource(type=ADDONS_TYPE, Addons={"vpc-cni": {"ServiceAccountRoleArn": ARN}})
    del addons["Properties"]["Namespace"]
    checked = {
        "Role": resource(config_map("role"), RoleArn=ARN),
        "NamedRole": resource(
            config_map("named"), RoleArn="arn:aws:iam::123456789012:role/brand-new"
        ),
        "Secret": using(secret("by-arn", password=reference("${New}"))),
        "NamedSecret": resource(secret("by-name", password=reference("kubestep/new"))),
        "Refused": using(scaled),
        "Addons": addons,
    }
    unknown = {
        "Json": using(config_map("json") | {"data": "${New:json}"}),
        "Base64": using(secret("ca") | {"stringData": {}, "data": {"ca": "${New}"}}),
        "Flag": resource(config_map("flag"), Wait=ARN),
        "Whole": resource(Manifest=ARN),
        "File": resource(ManifestS3Uri={"Fn::Sub": "s3://${New}/web.yaml"}),
        "Schema": using(type=CHART_TYPE, ChartAssetURL=archive, Values="arn: ${New}"),
    }
    new_secret = {"Type": "AWS::SecretsManager::Secret", "Properties": {"Name": "kubestep/new"}}
    path = template("t.json", checked | unknown | {"New": ROLE, "Password": new_secret})

    plan = kubestep("plan", "-t", path, "--json")

    plans = {each["release"].partition("/")[2]: each for each in plan.json["plans"]}
    assert {name: each["errors"] for name, each in plans.items() if each["errors"]} == {}
    assert (plan.status, all(each["changed"] for each in plans.values())) == (1, True)
    assert {name for name, each in plans.items() if each["objects"]} == set(checked)


def test_a_mistake_beside_a_placeholder_is_still_an_error(kubestep, template, resource):
    values = {"Substitutions": {"New": ARN}}
    resources = {
        "Field": resource(config_map("a", arn="${New}") | {"dat": {}}, **values),
        "Object": resource(config_map("b", arn="${New}"), config_map("Capital"), **values),
        "Property": resource(config_map("c", arn="${New}"), Waits="true", **values),
        "Syntax": resource(Manifest={"Fn::Sub": "a: ${New.Arn}\n b: c"}),
    }

    plan = kubestep("plan", "-t", template("t.json", resources | {"New": ROLE}), "--json")

    assert [each["succeeded"] for each in plan.json["plans"]] == [False] * 4


def test_a_changed_setting_is_listed_and_a_default_that_is_spelled_out_is_not(
    kubestep, deploy, template, resource
):
    deploy("Web", config_map("web"))

    def plan(*flags, **settings):
        path = template("t.json", {"Web": resource(config_map("web"), **settings)})
        return kubestep("plan", "-t", path, *flags)

    text, comment = plan(OnDrift="mend", Prune=True), plan("--markdown", OnDrift="mend")

    for each in (text, comment):
        assert (each.status, '~ OnDrift: "report" -> "mend"' in each.words) == (1, True)
        assert "Plan: 1 unchanged, 1 setting to change" in each.out
    assert plan(OnDrift="report").status == 0


def test_a_file_that_was_overwritten_is_not_planned_as_a_change(
    kubestep, deploy, template, resource, sandbox, namespace, stack
):
    address = sandbox.upload(manifest(config_map("web", mode="a")).encode())
    deploy("Web", Manifest=None, ManifestS3Uri=address)
    edited = manifest(config_map("web", mode="b"), config_map("Invalid"))
    sandbox.client("s3").put_object(
        Bucket=sandbox.bucket, Key=address.split("/", 3)[3], Body=edited
    )

    plan = kubestep("plan", "-t", template("t.json", {"Web": resource(ManifestS3Uri=address)}))

    assert (plan.status, plan.words[0].endswith("CloudFormation sends nothing")) == (0, True)
    assert f"ConfigMap/{namespace}/web" in plan.words[1]
    assert "was overwritten" in plan.words[1]
    stack.record.status = "DELETE_COMPLETE"  # It retained the release, so a Create will come.
    assert kubestep("plan", "-t", "t.json").status == 2


def test_an_output_fails_the_plan_unless_something_can_give_it_a_value(
    kubestep, deploy, template, resource
):
    deploy("Path", config_map("path", mode="a"))

    def reading(target, *objects, path="{.data.mode}"):
        return resource(*objects, Outputs={"Mode": {"Object": target, "JsonPath": path}})

    def errors(resources):
        plans = kubestep("plan", "-t", template("t.json", resources), "--json").json["plans"]
        return [each["errors"] for each in plans]

    resources = {
        "Path": reading("ConfigMap/path", config_map("path", mode="a"), path="{.data.mdoe}"),
        "Typo": reading("ConfigMap/tpyo", config_map("typo")),
        "Own": reading("ConfigMap/own", config_map("own", mode="a")),
        "Live": reading("ConfigMap/path", config_map("live")),
        "Sibling": reading("ConfigMap/own", config_map("sibling")),
    }
    [path], [typo], *others = errors(resources)

    assert path.startswith("Outputs.Mode: ConfigMap/path has no value at {.data.mdoe}")
    assert typo.startswith("Outputs.Mode: ConfigMap/tpyo does not exist")
    assert others == [[], [], []]
    assert errors({"Path": reading("ConfigMap/result", job("writer"))}) == [[]]


def test_a_missing_depends_on_is_named(kubestep, template, resource, unique):
    web, home = (
        resource(config_map("web", f"{unique}-new")),
        resource(namespace_named(f"{unique}-new")),
    )

    def plan(**order):
        return kubestep("plan", "-t", template("t.json", {"Web": web | order, "Home": home})).out

    assert "add a `DependsOn`" in plan()
    assert "DependsOn" not in plan(DependsOn="Home")


def test_a_provider_that_cannot_read_the_siblings_leaves_the_first_plan(
    kubestep, template, resource, unique, monkeypatch
):
    monkeypatch.setattr(Siblings, "model_dump_json", lambda *_, **__: '{"of_a_later_version": 1}')
    path = template("t.json", {"Web": resource(config_map("web", f"{unique}-new"))})

    plan = kubestep("plan", "-t", path)

    assert (plan.status, "provider is too old" in plan.out) == (1, True)
