"""An object that goes from one release to another is a move, and is told in few lines."""

from kubestep.inputs.properties.types import ADDONS_TYPE, CHART_TYPE
from tests.charts.building import chart, hook, tgz
from tests.objects import config_map, job


def test_a_rename_is_one_line_and_buries_no_change(
    kubestep, deploy, template, resource, stack, cluster, namespace
):
    first, second = ([config_map(f"{name}{n}") for n in range(8)] for name in "ab")
    deploy("A", *first)
    deploy("B", *second, config_map("web", image="v1"))
    renamed = {"NewA": resource(*first), "NewB": resource(*second, config_map("web", image="v2"))}
    flags = ("plan", "-t", template("t.json", renamed), "--stack", stack.name)

    plan, comment = kubestep(*flags), kubestep(*flags, "--markdown")

    assert plan.status == 1
    assert [line for line in plan.words if line] == [
        f"{stack.name}/NewA on {cluster}: renamed from {stack.name}/A, with 8 objects",
        f"{stack.name}/NewB on {cluster}: renamed from {stack.name}/B, with 9 objects",
        f"~ configure ConfigMap/{namespace}/web",
        '~ data.image: "v1" -> "v2"',
        "Plan: 1 to configure, 8 to move.",
        "4 releases: 4 with changes.",
    ]
    assert comment.words[0] == "### Plan: 1 to configure, 16 to move"
    assert comment.out.count("ConfigMap/") == 1


def test_a_move_is_never_also_a_delete(kubestep, deploy, template, resource, stack, namespace):
    deploy("A", config_map("a"), config_map("moved"))
    deploy("B", config_map("b"))
    resources = {
        "A": resource(config_map("a")),
        "B": resource(config_map("b"), config_map("moved")),
    }

    plan = kubestep("plan", "-t", template("t.json", resources))
    alone = kubestep("plan", f"{stack.name}/A", "-t", "t.json")

    for each in (plan, alone):
        assert (each.status, "delete" in each.out, each.out.count("/moved")) == (1, False, 1)
        assert f"it moves to {stack.name}/B." in each.words


def test_a_move_that_the_deploy_cannot_see_fails_until_it_is_ordered(
    kubestep, deploy, template, resource, sandbox
):
    deploy("A", config_map("a"), config_map("moved"))
    archive = sandbox.upload(tgz(chart(config_map("moved"))))
    giver, heir = resource(config_map("a")), resource(type=CHART_TYPE, ChartAssetURL=archive)

    def plan(of_giver, of_heir):
        return kubestep(
            "plan", "-t", template("t.json", {"A": giver | of_giver, "Chart": heir | of_heir})
        )

    unordered, ordered = plan({}, {}), plan({"DependsOn": "Chart"}, {})
    backwards = plan({}, {"DependsOn": "A"})

    assert (unordered.status, "Give A `DependsOn: Chart`" in unordered.out) == (2, True)
    assert (ordered.status, "delete" in ordered.out) == (1, False)
    assert (backwards.status, "two deploys" in backwards.out) == (2, True)


def test_a_move_to_a_name_that_only_the_deploy_knows_is_not_seen(
    kubestep, deploy, template, resource, sandbox, unique
):
    deploy("A", config_map("a"), config_map("moved"))
    sandbox.client("ssm").put_parameter(Name=f"/{unique}", Value="moved", Type="String")
    sections = {"Parameters": {"Name": {"Type": "String", "Default": "moved"}}}

    def status(name):
        heir = resource(config_map("${Name}"), Substitutions={"Name": name})
        path = template("t.json", {"A": resource(config_map("a")), "B": heir}, **sections)
        return kubestep("plan", "-t", path).status

    assert (status({"Ref": "Name"}), status(f"{{{{resolve:ssm:/{unique}}}}}")) == (1, 2)


def test_a_renamed_chart_runs_no_hook_and_renamed_add_ons_stay(
    kubestep, template, resource, sandbox, stack, cluster
):
    archive = sandbox.upload(tgz(chart(config_map("web"), hook(job("last"), "pre-delete"))))
    addons = {
        "Type": ADDONS_TYPE,
        "Properties": {"ClusterName": cluster, "Addons": {"vpc-cni": {}}},
    }
    resources = {"Chart": resource(type=CHART_TYPE, ChartAssetURL=archive), "Addons": addons}
    for name, each in resources.items():
        assert stack.resource(name, each["Type"]).create(**each["Properties"]).ok
    path = template("t.json", {f"New{name}": each for name, each in resources.items()})

    plan = kubestep("plan", "-t", path, "--stack", stack.name)

    assert [line.partition(": ")[2] for line in plan.words if line] == [
        f"renamed from {stack.name}/Chart, with 1 object",
        f"renamed from {stack.name}/Addons, with 3 objects",
        "4 with changes.",
    ]
