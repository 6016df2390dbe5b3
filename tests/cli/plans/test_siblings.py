"""A resource is planned with what the others of its stack will bring."""

import json
from pathlib import Path

import pytest

from kubestep.features.plans.siblings import PlannedObject, Siblings
from kubestep.inputs.properties.types import CHART_TYPE
from kubestep.model.errors import MissingError, RejectedError
from kubestep.model.objects.identity import ADDON_GROUP, Identity
from kubestep.run.definitions import Definition
from tests.charts.building import chart, hook, tgz
from tests.objects import annotated, config_map, namespace_named, widget, widget_crd

TEXT = {"type": "string"}
GROUP = "example.test"
RULE = {"rule": "self != 'x'", "message": "may not be x"}
CRD = widget_crd(
    GROUP,
    colour=TEXT | {"enum": ["red"]},
    label=TEXT | {"x-kubernetes-validations": [RULE]},
    port={"x-kubernetes-int-or-string": True},
    free={
        "type": "object",
        "properties": {"a": TEXT},
        "x-kubernetes-preserve-unknown-fields": True,
    },
    parts={
        "type": "array",
        "items": {
            "type": "object",
            "required": ["id", "mode"],
            "properties": {"id": TEXT, "mode": TEXT | {"default": "on"}},
        },
    },
)
WIDGET = Identity(GROUP, "Widget", "shop", "one")


def objects_of(plan):
    return {it["name"]: it for each in plan.json["plans"] for it in each["objects"]}


@pytest.mark.parametrize(
    ("declared", "misfit"),
    [
        (widget(GROUP, "a", colour="red", label=None, port=1, free={"b": 1}), ""),
        (widget(GROUP, "a", parts=[{"id": "1"}]), ""),
        (annotated(widget(GROUP, "a", parts=[{}]), {"kubestep.io/mode": "patch"}), ""),
        (widget(GROUP, "a", colur="red"), "Widget.spec has no key colur. Did you mean colour?"),
        (widget(GROUP, "a", colour="secret"), 'Widget.spec.colour breaks the rule enum: ["red"].'),
        (widget(GROUP, "a", size="1"), "Widget.spec.size must be of type integer."),
        (widget(GROUP, "a", parts=[{}]), "Widget.spec.parts[0] needs id."),
        (widget(GROUP, "a") | {"apiVersion": f"{GROUP}/v2"}, "it serves v1, and not v2."),
    ],
)
def test_an_object_is_checked_against_a_crd_that_is_yet_to_come(declared, misfit):
    assert Definition.of(CRD).misfit(declared) == misfit


@pytest.mark.parametrize(
    ("refusal", "changed", "is_lifted"),
    [
        (RejectedError(".spec.colour: field not declared in schema", "schema"), None, True),
        (RejectedError("spec.label: Invalid value: a rule that is gone", "schema"), None, True),
        (RejectedError("spec.label: Invalid value: may not be x", "schema"), None, False),
        (RejectedError("spec.size cannot be changed in place.", "schema"), None, False),
        (RejectedError("exceeded quota", "policy"), None, False),
        (RejectedError("exceeded quota", "policy"), ("", "ResourceQuota", "shop", "all"), True),
        (RejectedError("exceeded quota", "policy"), ("", "ResourceQuota", "other", "all"), False),
    ],
)
def test_a_refusal_stands_unless_a_sibling_changes_its_cause(refusal, changed, is_lifted):
    objects = [
        PlannedObject(release="s/A", identity=Identity.of(CRD), definition=Definition.of(CRD))
    ]
    objects += [PlannedObject(release="s/B", identity=changed, is_new=False)] if changed else []

    assert bool(Siblings(objects=objects).lifting(WIDGET, refusal)) == is_lifted


@pytest.mark.parametrize(
    ("brought", "missing", "may_come"),
    [
        (("", "Namespace", "", "shop"), ("Namespace", "shop"), True),
        (("", "Namespace", "", "shpo"), ("Namespace", "shop"), False),
        (("", "Namespace", "", "shop"), ("ServiceAccount", "default"), True),
        (("", "ServiceAccount", "shop", "web"), ("ServiceAccount", "web"), True),
        (("", "ServiceAccount", "other", "web"), ("ServiceAccount", "web"), False),
        (Identity.of(CRD), ("CustomResourceDefinition", f"Widget.{GROUP}"), True),
        ((ADDON_GROUP, "Addon", "", "adot"), ("Namespace", "shop"), True),
        ((ADDON_GROUP, "Addon", "", "coredns"), ("Namespace", "shop"), False),
    ],
)
def test_what_is_missing_may_come_only_from_what_could_bring_it(brought, missing, may_come):
    siblings, error = (
        Siblings(objects=[PlannedObject(release="s/A", identity=brought)]),
        MissingError.of(*missing),
    )

    assert bool(siblings.bringing(WIDGET, error) or siblings.may_bring(error)) == may_come


def test_a_crd_whose_schema_is_not_known_may_add_any_field_to_its_own_group():
    siblings = Siblings(objects=[PlannedObject(release="s/A", identity=Identity.of(CRD))])
    refusal = RejectedError(".spec.colour: field not declared in schema", "schema")

    assert siblings.would_take(widget(GROUP, "a", colour="red"), refusal)
    assert not siblings.would_take(widget("other.test", "a", colour="red"), refusal)


def test_a_new_field_that_a_siblings_crd_adds_is_a_change(
    kubestep, deploy, template, resource, group, stack, sandbox
):
    deploy("Crds", widget_crd(group))
    deploy("Web", widget(group, "one"), Wait=False)
    crds = resource(widget_crd(group, colour=TEXT))

    files = chart(hook(widget(group, "early", colour="red"), "pre-install"))
    hooked = resource(type=CHART_TYPE, ChartAssetURL=sandbox.upload(tgz(files)))

    def plan(spec, *flags, **more):
        web = resource(widget(group, "one", **spec), Wait=False)
        return kubestep("plan", *flags, "-t", template("t.json", {"Web": web, "Crds": crds} | more))

    added, misspelt = plan({"colour": "red"}, Chart=hooked), plan({"colur": "red"}, "Web")

    assert (added.status, added.words[-1]) == (1, "3 releases: 3 with changes.")
    assert '+ spec.colour: "red"' in added.words
    assert f"widgets.{group} as {stack.name}/Crds will deploy it" in added.out
    assert misspelt.status == 2
    assert "has no key colur. Did you mean colour?" in misspelt.out
    uploads = {"Bucket": sandbox.bucket, "Prefix": "manifests/.cli/plans/siblings-"}
    assert "Versions" not in sandbox.client("s3").list_object_versions(**uploads)


def test_a_chart_brings_a_namespace_and_a_kind_and_nobody_a_misspelt_one(
    kubestep, template, resource, group, unique, sandbox
):
    home = f"{unique}-new"
    files = chart(config_map("own"), files={"crds/widgets.yaml": json.dumps(widget_crd(group))})
    archive = sandbox.upload(tgz(files))
    wrong = [config_map("misspelt", f"{unique}-nwe"), widget(group, "hidden", f"{unique}-nwe")]
    resources = {
        "Web": resource(config_map("fine"), widget(group, "kind"), Namespace=home),
        "Wrong": resource(*wrong, config_map("early", f"{unique}-late")),
        "Late": resource(namespace_named(f"{unique}-late")) | {"DependsOn": "Wrong"},
        "Chart": resource(type=CHART_TYPE, ChartAssetURL=archive, Namespace=home),
    }

    plan = kubestep("plan", "-t", template("t.json", resources), "--json")

    objects = objects_of(plan)
    assert [each["succeeded"] for each in plan.json["plans"]] == [True, False, True, True]
    assert (plan.status, objects["kind"]["namespace"]) == (2, home)
    for name in ("misspelt", "hidden", "early"):
        assert f"Namespace/{objects[name]['namespace']} does not exist" in objects[name]["reason"]


def test_a_namespace_may_come_from_what_no_plan_can_see(kubestep, template, resource, unique):
    web = resource(config_map("settings"), Namespace=f"{unique}-new")
    other = {"Type": "Custom::AWSCDK-EKS-KubernetesResource"}
    Path("web.json").write_text(web["Properties"]["Manifest"])

    mixed = kubestep("plan", "-t", template("t.json", {"Web": web, "Other": other}))
    alone = kubestep("plan", "shop/Web", "-f", "web.json", "-n", f"{unique}-new")

    assert (mixed.status, alone.status) == (1, 2)
    assert f"could not be checked: Namespace/{unique}-new does not exist" in mixed.out


def test_a_bad_file_of_siblings_is_named(app, sandbox):
    address = sandbox.upload(b'{"objects": [{"release": "shop/Web"}]}')

    cause = app.refused_by_hand(
        "plan", properties=app.properties(config_map("a")), siblings=address
    )

    assert '"siblings" is not valid: objects: 0: identity: Field required' in cause
