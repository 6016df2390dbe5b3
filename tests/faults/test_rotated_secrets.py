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
