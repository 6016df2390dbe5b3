import subprocess
import zipfile

import pytest

from kubestep_tools.app import app_root
from tests.cdk.synthesized import MANIFEST, REDUNDANT_DEPENDS_ON, config_map, synth
from tests.deployed import toolchain
from tests.deployed.layer import assert_is_the_helm_layer
from tests.deployed.lint import lint, read_template

pytestmark = pytest.mark.xdist_group("cdk")

NESTED = "AWS::CloudFormation::Stack"


def own(template, kind):
    """The provider's resource of this type."""
    (name,) = [it for it in template.ids(kind) if it.startswith("Kubestep")]
    return name


def parameters(template):
    return template.resources[own(template, NESTED)]["Properties"]["Parameters"]


def nested_template(template):
    (path,) = [path for key, path in template.assets.items() if key.endswith(".yaml")]
    return path


def test_provider_deploys_the_shipped_template_changed_only_in_where_the_code_is(kubestep, stack):
    kubestep.Provider(stack, "Kubestep")

    path = nested_template(synth(stack))

    shipped = (app_root() / "infra" / "template.yaml").read_text().splitlines()
    nested = path.read_text().splitlines()
    changed = {line.split(":")[0].strip() for line in set(shipped) ^ set(nested)}
    assert changed == {
        *("CodeUri", "ContentUri", "DefinitionUri"),
        *("AssetBucket", "CodeKey", "HelmKey", "DefinitionKey", "DriftDefinitionKey"),
        "ChecksDefinitionKey",
    }
    assert "../" not in path.read_text()
    assert lint(path) == []


def test_every_parameter_of_the_template_can_be_set(cdk, kubestep, stack):
    kubestep.Provider(
        stack,
        "Kubestep",
        vpc=cdk.aws_ec2.Vpc(stack, "Vpc"),
        export_prefix="blue",
        encryption_key=cdk.aws_kms.Key(stack, "Key"),
        manifest_buckets=[cdk.aws_s3.Bucket(stack, "Files")],
        chart_repository_arns=["arn:aws:ecr:us-east-1:123456789012:repository/charts/*"],
        assumable_role_arns=[
            "arn:aws:iam::123456789012:role/a",
            "arn:aws:iam::123456789012:role/b",
        ],
        addon_role_arns=["arn:aws:iam::123456789012:role/c"],
        proxy_url="http://proxy.example.test:3128",
        no_proxy=["a.test", "b.test"],
        secret_prefix="blue/",
        secret_arns=["arn:aws:ssm:us-east-1:123456789012:parameter/team/*"],
        revisions_kept=5,
        log_retention_days=7,
        drift_schedule="off",
        alarm_topic=cdk.aws_sns.Topic(stack, "Pager"),
        permissions_boundary=cdk.aws_iam.ManagedPolicy.from_managed_policy_name(stack, "B", "org"),
    )

    template = synth(stack)

    given = parameters(template)
    declared = read_template(nested_template(template))["Parameters"]
    # The construct makes its own access entries, since it can serve several clusters.
    assert given.keys() == declared.keys() - {"ClusterName"}
    assert given["AssumableRoleArns"].split(",")[1] == "arn:aws:iam::123456789012:role/b"
    assert (given["ExportPrefix"], given["RevisionsKept"]) == ("blue", "5")


def test_bundle_runs_on_lambdas_python_and_fits_lambdas_limit(cdk, kubestep, tmp_path):
    stack = cdk.Stack(cdk.App(outdir=str(tmp_path / "cdk.out")), "Shop")
    kubestep.Provider(stack, "Kubestep")
    template = synth(stack)

    with zipfile.ZipFile(template.assets[parameters(template)["CodeKey"]]) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        assert not [name for name in archive.namelist() if name.startswith("kubestep_")]
        archive.extractall(tmp_path / "task")
    with zipfile.ZipFile(template.assets[parameters(template)["HelmKey"]]) as layer:
        assert size + sum(entry.file_size for entry in layer.infolist()) < 220 * 2**20
        assert_is_the_helm_layer(layer, tmp_path)

    steps = [path.stem for path in (app_root() / "functions/kubestep/steps").glob("[a-z]*.py")]
    assert len(steps) >= 11
    imports = "; ".join(f"import kubestep.steps.{step}" for step in steps)
    python = toolchain.python_bin() / "python3.13"
    script = f"{imports}; import yaml; yaml.CSafeLoader"
    subprocess.run(
        [python, "-BsSE", "-c", script],
        cwd=tmp_path / "task",
        env=toolchain.without_aws(),
        check=True,
    )


@pytest.mark.parametrize("module", ["aws_eks", "aws_eks_v2"])
def test_release_outlives_none_of_what_gives_it_access(kubestep, stack, clusters, module):
    cluster = getattr(clusters, module)(stack)
    kubestep.Provider(stack, "Kubestep", cluster=cluster)
    # Inside the cluster construct, where `cluster.add_manifest` puts it.
    kubestep.Manifest(cluster, "Big", manifest=[config_map(filler="x" * 50_000)])

    template = synth(stack)

    needs = template.depends_on(template.only_id(MANIFEST))
    kinds = ("AWS::EKS::AccessEntry", "AWS::EC2::SecurityGroupIngress", "AWS::IAM::Policy", NESTED)
    assert {own(template, kind) for kind in kinds} <= needs
    nat_routes = {name for name in template.ids("AWS::EC2::Route") if "Private" in name}
    assert nat_routes
    assert nat_routes <= needs
    subnets = str(parameters(template)["SubnetIds"])
    assert "PrivateSubnet" in subnets
    assert "PublicSubnet" not in subnets
    assert lint(template.path, ignore=[REDUNDANT_DEPENDS_ON]) == []  # Which finds cycles too.


@pytest.mark.parametrize("module", ["aws_eks", "aws_eks_v2"])
def test_cluster_provider_and_release_may_each_have_a_stack(cdk, kubestep, app, clusters, module):
    network, platform, shop = (cdk.Stack(app, name) for name in ("Network", "Platform", "Shop"))
    cluster = getattr(clusters, module)(network)
    provider = kubestep.Provider(platform, "Kubestep", cluster=cluster)
    kubestep.Manifest(shop, "Settings", provider=provider, manifest=[config_map()])

    template = synth(platform)

    assert own(template, "AWS::EKS::AccessEntry")
    assert own(template, "AWS::EC2::SecurityGroupIngress")
    assert [it.stack_name for it in network.dependencies] == []
    assert "Platform" in [it.stack_name for it in shop.dependencies]


def test_cluster_without_access_entries_is_refused_with_the_remedy(kubestep, stack, clusters):
    cluster = clusters.aws_eks(stack, authentication_mode=None)

    with pytest.raises(ValueError, match="API_AND_CONFIG_MAP"):
        kubestep.Provider(stack, "Kubestep", cluster=cluster)


def test_imported_cluster_with_no_known_network_gets_access_and_a_warning(cdk, kubestep, stack):
    cluster = cdk.aws_eks.Cluster.from_cluster_attributes(stack, "Cluster", cluster_name="prod")
    provider = kubestep.Provider(stack, "Kubestep", cluster=cluster)

    template = synth(stack)

    assert template.properties("AWS::EKS::AccessEntry")["ClusterName"] == "prod"
    assert "SubnetIds" not in parameters(template)
    assert any("public endpoint" in str(note.data) for note in provider.node.metadata)


def test_imported_cluster_in_a_vpc_must_name_its_security_group(cdk, kubestep, stack):
    cluster = cdk.aws_eks.Cluster.from_cluster_attributes(
        stack, "Cluster", cluster_name="prod", vpc=cdk.aws_ec2.Vpc(stack, "Vpc")
    )

    with pytest.raises(ValueError, match="cluster_security_group_id"):
        kubestep.Provider(stack, "Kubestep", cluster=cluster)


def test_chosen_subnets_are_used(cdk, kubestep, stack):
    vpc = cdk.aws_ec2.Vpc(stack, "Vpc")
    selection = cdk.aws_ec2.SubnetSelection(subnets=vpc.private_subnets[1:])
    kubestep.Provider(stack, "Kubestep", vpc=vpc, vpc_subnets=selection)

    assert parameters(synth(stack))["SubnetIds"]["Ref"].startswith("VpcPrivateSubnet2")


def test_imported_provider_reads_only_what_the_template_exports(cdk, kubestep, stack):
    provider = kubestep.Provider.from_exports(stack, "Kubestep", export_prefix="blue")
    names = ("service_token", "deployer_role_arn", "state_machine_arn", "bucket_name")
    shipped = (app_root() / "infra" / "template.yaml").read_text()

    for name in (*names, "cluster_steps_role_arn"):
        export = stack.resolve(getattr(provider, name))["Fn::ImportValue"]
        assert f'"{export.replace("blue", "${ExportPrefix}")}"' in shipped
