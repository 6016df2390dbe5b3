import base64

from tests.objects import (
    annotated,
    config_map,
    namespace_named,
    secret,
    storage_class,
    widget,
    widget_crd,
)


def test_plan_shows_each_kind_of_change_and_makes_none(
    kubestep, deploy, file_of, sandbox, namespace, unique
):
    kept = annotated(config_map("precious"), {"kubestep.io/delete": "keep"})
    old = [config_map("settings", mode="a"), config_map("old"), kept, config_map("same")]
    deploy("Web", *old, secret("db", password="first-secret"), storage_class(unique, type="gp2"))
    new = [config_map("settings", mode="b"), config_map("new"), config_map("same")]
    path = file_of(*new, secret("db", password="other-secret"), storage_class(unique, type="gp3"))

    with sandbox.cluster_requests() as requests:
        plan = kubestep("plan", "-f", path, "--replace")

    assert plan.status == 1
    assert not requests.writes
    assert plan.words[3:] == [
        f"+ create ConfigMap/{namespace}/new",
        f"~ configure ConfigMap/{namespace}/settings",
        '~ data.mode: "a" -> "b"',
        f"~ configure Secret/{namespace}/db",
        "~ data.password: [redacted] -> [redacted]",
        f"= keep ConfigMap/{namespace}/precious",
        "it is marked to be kept.",
        f"! replace StorageClass/{unique}",
        "parameters cannot be changed in place.",
        '~ parameters.type: "gp2" -> "gp3"',
        f"- delete ConfigMap/{namespace}/old",
        "",
        "Plan: 1 to create, 2 to configure, 1 to keep, 1 to replace, 1 to delete, 1 unchanged.",
    ]

    refused = kubestep("plan", "web", "-f", path, "--json")
    [document] = refused.json["plans"]
    assert (refused.status, document["succeeded"]) == (2, False)
    assert "Replace: true" in document["errors"][0]
    for value in (b"first-secret", b"other-secret"):
        assert value.decode() not in refused.out
        assert base64.b64encode(value).decode() not in refused.out


def test_plan_with_no_input_shows_drift_and_reconcile_mends_it(kubestep, deploy, kube, namespace):
    deploy("Edited", config_map("edited", mode="a"))
    deploy("Intact", config_map("intact"))
    kube.delete("ConfigMap", "edited", namespace)

    drift = kubestep("plan")

    assert drift.status == 1
    assert f"+ create ConfigMap/{namespace}/edited" in drift.words
    assert drift.words[-1] == "2 releases: 1 with changes, 1 unchanged."
    assert kubestep("reconcile", "edited", "--yes").status == 0
    assert kube.get("ConfigMap", "edited", namespace)["data"] == {"mode": "a"}
    after = kubestep("plan", "edited")
    assert (after.status, after.words[-1]) == (0, "No changes: 1 unchanged.")


def test_graph_puts_what_is_needed_first(kubestep, cluster, file_of, unique):
    group = f"{unique}.example.test"
    path = file_of(widget(group, "one", unique), widget_crd(group), namespace_named(unique))

    graph = kubestep("plan", "-f", path, "--graph")

    assert (graph.status, graph.words[0]) == (1, "flowchart TD")
    order = [f"Namespace/{unique} (created)", f"Widget/{unique}/one (created)", "-->|once ready|"]
    positions = [graph.out.index(text) for text in order]
    assert positions == sorted(positions)


def test_a_folder_is_read_as_kubectl_reads_it(kubestep, cluster, file_of, namespace, tmp_path):
    file_of(config_map("top"), name="app/top.yaml")
    file_of(config_map("deep"), name="app/more/deep.json")
    (tmp_path / "app/README.md").write_text("Not a manifest.")

    def names(*flags):
        result = kubestep("plan", "shop/Web", "-f", "app", "-n", namespace, "--json", *flags)
        return [each["name"] for each in result.json["plans"][0]["objects"]]

    assert names() == ["top"]
    assert names("-R") == ["deep", "top"]


def test_a_fault_that_the_provider_finds_names_the_users_file(kubestep, cluster, file_of):
    file_of(config_map("fine"), name="a.json")
    file_of(secret("db", password="{{resolve:secretsmanager:elsewhere/db}}"), name="b.json")

    plan = kubestep("plan", "shop/Web", "-f", "a.json", "-f", "b.json")

    assert plan.status == 2
    assert "Error: b.json, line 1" in plan.out
