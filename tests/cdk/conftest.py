from types import SimpleNamespace

import pytest

from tests.cdk.loading import cdk, kubestep

__all__ = ["cdk", "kubestep"]

ARN = "arn:aws:{}:us-east-1:123456789012:{}"


@pytest.fixture
def app(cdk, tmp_path):
    """An app that skips bundling, as `cdk list` does."""
    return cdk.App(outdir=str(tmp_path / "cdk.out"), context={"aws:cdk:bundling-stacks": []})


@pytest.fixture
def stack(cdk, app):
    return cdk.Stack(app, "Shop")


@pytest.fixture
def imported(kubestep, stack):
    return kubestep.Provider.from_exports(stack, "Kubestep")


@pytest.fixture
def clusters(cdk):
    """Makes a cluster with either of aws-cdk's two EKS modules."""

    def layer(scope):
        arn = ARN.format("lambda", "layer:kubectl:1")
        return cdk.aws_lambda.LayerVersion.from_layer_version_arn(scope, "Kubectl", arn)

    def original(scope, **options):
        eks = cdk.aws_eks
        options = {"authentication_mode": eks.AuthenticationMode.API_AND_CONFIG_MAP} | options
        version = eks.KubernetesVersion.V1_34
        return eks.Cluster(scope, "Cluster", version=version, kubectl_layer=layer(scope), **options)

    def v2(scope, **options):
        eks = cdk.aws_eks_v2
        return eks.Cluster(
            scope,
            "Cluster",
            version=eks.KubernetesVersion.V1_34,
            kubectl_provider_options=eks.KubectlProviderOptions(kubectl_layer=layer(scope)),
            **options,
        )

    return SimpleNamespace(aws_eks=original, aws_eks_v2=v2)
