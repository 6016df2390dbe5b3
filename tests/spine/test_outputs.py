from tests.objects import annotated, config_map, deployment, job, manifest, secret, service, uid
from tests.writing.building import failing_job, frozen

HOSTNAME = "{.status.loadBalancer.ingress[0].hostname}"


def output(obj, json_path):
    return {"Value": {"Object": obj, "JsonPath": json_path}}


def test_load_balancers_hostname_is_awaited_even_without_wait(stack, kube, namespace):
    answer = stack.resource("Web").create(
        Manifest=manifest(service("web", type="LoadBalancer")),
        Namespace=namespace,
        Wait=False,
        Outputs=output("Service/web", HOSTNAME),
    )

    assert answer.ok, answer.reason
    (ingress,) = kube.get("Service", "web", namespace)["status"]["loadBalancer"]["ingress"]
    assert answer.data["Value"] == ingress["hostname"]


def test_output_of_someone_elses_object_is_read_as_kubectl_reads_it(stack, kube, namespace):
    kube.create(annotated(deployment("theirs", namespace), {"example.test/a.b": "dotted"}))
    json_path = (
        r"{.metadata.annotations.example\.test/a\.b}:"
        '{.spec.template.spec.containers[?(@.name=="main")].image}:{.spec.selector}'
    )
    outputs = output(f"Deployment.apps/{namespace}/theirs", json_path)
    answer = stack.resource("Value").create(Manifest="[]", Outputs=outputs)

    assert answer.ok, answer.reason
    arguments = ("get", "deployment/theirs", "-n", namespace, f"-ojsonpath={json_path}")
    assert answer.data["Value"] == kube.kubectl(*arguments)


def test_outputs_are_given_again_by_the_rollback_of_a_failed_update(stack, namespace):
    resource = stack.resource("App")
    properties = {"Namespace": namespace, "Outputs": output("ConfigMap/settings", "{.data.a}")}
    assert resource.create(Manifest=manifest(config_map("settings", a="1")), **properties).ok
    assert not resource.update(Manifest="{", **properties).ok

    assert resource.roll_back().data["Value"] == "1"


def test_output_that_never_gets_a_value_fails_the_run(stack, kube, namespace):
    answer = stack.resource("App").create(
        Manifest=manifest(config_map("settings")),
        Namespace=namespace,
        TimeoutSeconds=4,
        Outputs=output("ConfigMap/settings", "{.data.absent}"),
    )

    assert answer.status == "FAILED"
    assert answer.reason.startswith("Outputs.Value: ConfigMap/settings has no value at ")
    assert kube.get("ConfigMap", "settings", namespace) is None


def test_secret_is_refused_as_an_output(stack, kube, namespace):
    for spelling in ("Secret/db", "secrets/db"):
        answer = stack.resource("App").create(
            Manifest=manifest(secret("db", password="correct horse")),
            Namespace=namespace,
            Outputs=output(spelling, "{.data.password}"),
        )
        assert answer.status == "FAILED"
        assert "Outputs.Value" in answer.reason and "Secret" in answer.reason
        assert kube.get("Secret", "db", namespace) is None


def test_output_too_long_for_the_answer_fails_before_the_commit(stack, kube, namespace):
    resource = stack.resource("App")
    properties = {"Namespace": namespace, "Outputs": output("ConfigMap/settings", "{.data.a}")}
    first = manifest(config_map("settings", a="short"), config_map("dropped"))
    assert resource.create(Manifest=first, **properties).ok
    dropped = kube.get("ConfigMap", "dropped", namespace)

    answer = resource.update(Manifest=manifest(config_map("settings", a="x" * 4000)), **properties)

    assert answer.status == "FAILED"
    assert answer.reason.startswith("Outputs.Value: the outputs are ")
    assert "Restored revision 1." in answer.reason
    assert kube.get("ConfigMap", "settings", namespace)["data"] == {"a": "short"}
    assert kube.get("ConfigMap", "dropped", namespace) == dropped


def test_rollback_gives_the_output_of_what_the_restore_made_anew(stack, kube, namespace):
    resource = stack.resource("App")
    properties = {"Namespace": namespace, "Outputs": output("ConfigMap/a", "{.metadata.uid}")}
    first = resource.create(Manifest=manifest(frozen(config_map("a", value="1"))), **properties)
    doomed = manifest(frozen(config_map("a", value="2")), failing_job())
    assert not resource.update(Manifest=doomed, Replace=True, **properties).ok

    answer = resource.roll_back()

    assert answer.data["Value"] == uid(kube.get("ConfigMap", "a", namespace)) != first.data["Value"]


def test_output_of_an_expired_job_stands(stack, kube, namespace):
    resource, task = stack.resource("App"), job("task", ttlSecondsAfterFinished=0)
    properties = {"Namespace": namespace, "Outputs": output("Job/task", "{.metadata.uid}")}
    first = resource.create(Manifest=manifest(task), **properties)
    kube.wait_for(lambda: not kube.get("Job", "task", namespace))

    unrelated = resource.update(Manifest=manifest(task, config_map("a")), **properties)
    assert resource.update(Manifest="[]").ok

    assert first.data["Value"] == unrelated.data["Value"] == resource.roll_back().data["Value"]
