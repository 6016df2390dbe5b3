"""A secret's earlier value is hidden even where no record has it."""

from tests.objects import annotated, config_map, manifest


def test_plan_hides_the_value_from_before_a_rotation_on_a_kept_object(witness, namespace):
    reference, _ = witness.in_secrets_manager("password")
    settings = config_map("settings", url=f"pg://app:{reference}@db")
    kept = annotated(settings, {"helm.sh/resource-policy": "keep"})
    properties = {"Manifest": manifest(kept), "Namespace": namespace}
    assert witness.request("Create", **properties).ok
    assert witness.request("Delete").ok
    witness.in_secrets_manager("password")

    plan = witness.by_hand("plan", properties=properties)

    assert "data.url" in str(plan["output"])
    assert witness.sightings() == []


def test_plan_hides_an_earlier_revisions_value_that_was_put_back(witness, kube, namespace):
    """As `kubectl rollout undo` does to a pod's environment."""
    reference, value = witness.in_parameter_store("token")
    for request, token in (("Create", reference), ("Update", "moved elsewhere")):
        settings = manifest(config_map("settings", namespace, token=token))
        assert witness.request(request, Manifest=settings).ok
    kube.patch("ConfigMap", "settings", namespace, {"data": {"token": value}})

    plan = witness.by_hand("plan")

    assert "data.token" in str(plan["output"])
    assert witness.sightings() == []
