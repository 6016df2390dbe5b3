from graphlib import TopologicalSorter

from kubestep.inputs.properties.types import ADDONS_TYPE
from kubestep_tools.app import app_root
from tests.deployed.lint import read_template
from tests.support.addons import LATEST
from tests.support.answers import ok

EXAMPLE = app_root() / "examples" / "addons" / "template.yaml"


def test_new_cluster_gets_its_network_before_its_nodes_and_dns_after(site):
    resources = read_template(EXAMPLE)["Resources"]
    needs = {name: [each.get("DependsOn", "Cluster")] for name, each in resources.items()}
    site.addons.software.clear()
    site.addons.has_nodes = False
    answers = {}

    for name in TopologicalSorter(needs | {"Cluster": []}).static_order():
        kind, properties = resources[name]["Type"], resources[name]["Properties"]
        if kind == "AWS::EKS::Nodegroup":
            assert site.names() == ["kube-proxy", "vpc-cni"]
            assert site.state("vpc-cni")[1] == {"env": {"ENABLE_PREFIX_DELEGATION": "true"}}
            site.addons.has_nodes = True
        elif kind == ADDONS_TYPE:
            given = {key: properties[key] for key in ("Addons", "Outputs") if key in properties}
            answers[name] = ok(site.defaults(name).create(**given))

    assert {site.get(name)["status"] for name in site.names()} == {"ACTIVE"}
    assert site.claims() == [site.defaults("Dns").release]
    assert "DEGRADED" not in answers["Dns"].reason
    assert answers["Dns"].data["Version"] == LATEST
