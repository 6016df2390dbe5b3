import itertools
import os
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import boto3
import pytest
from botocore.stub import Stubber

from kubestep import aws
from kubestep.kube.client import login, token
from kubestep.kube.client.token import bearer_token, forget_tokens, token_for
from kubestep.run.spec import Cluster
from kubestep_tools.sandbox.aws.account import Key, arn
from kubestep_tools.sandbox.aws.eks.tokens import key_id, presigned_url
from tests.objects import config_map, manifest

# The API server trusts a token that it has accepted for 10 s more.
PAST_ALL_TRUST_SECONDS = 11


@pytest.fixture
def sts(monkeypatch, unique):
    """Gives the engine an STS of this region, which hands out keys with these minutes to live."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")

    def serve(region, *lifetimes):
        client = boto3.Session("own", "secret", region_name=region).client("sts")
        stubber, keys = Stubber(client), [Key(unique) for _ in lifetimes]
        for key, minutes in zip(keys, lifetimes, strict=True):
            credentials = {
                "AccessKeyId": key.id,
                "SecretAccessKey": key.secret,
                "SessionToken": key.token,
                "Expiration": datetime.now(UTC) + timedelta(minutes=minutes),
            }
            stubber.add_response("assume_role", {"Credentials": credentials})
        stubber.activate()
        monkeypatch.setattr(aws, "client", lambda service: client)
        return [key.id for key in keys]

    return serve


def test_token_that_expires_in_mid_step_is_renewed_at_once(
    sandbox, stack, kube, namespace, monkeypatch
):
    monkeypatch.setattr(sandbox.eks, "token_lifetime", PAST_ALL_TRUST_SECONDS - 1)
    marks = []

    def hold_the_first_write(call):
        if call.service == "kubernetes" and call.is_write and not marks:
            marks.append(sandbox.log_mark())
            time.sleep(PAST_ALL_TRUST_SECONDS)

    with sandbox.intercept(hold_the_first_write):
        objects = manifest(config_map("settings"))
        answer = stack.resource("App").create(Manifest=objects, Namespace=namespace)

    assert answer.ok, answer.reason
    assert sandbox.logs(*marks).count("EKS refused a token: it has expired") == 1
    assert answer.states().count("Apply") == 1
    assert kube.get("ConfigMap", "settings", namespace)


def test_login_function_is_asked_again_only_for_another_role_or_after_a_refusal(
    monkeypatch, unique
):
    numbers = itertools.count()
    monkeypatch.setattr(login, "ask", lambda *_: {"Token": next(numbers)})
    cluster = Cluster.model_construct(name="prod", login_function=unique)

    given = [token_for(cluster, role) for role in ("one", "one", "another")]
    forget_tokens()

    assert [*given, token_for(cluster, "one")] == ["0", "0", "1", "2"]


def test_signed_token_serves_its_own_cluster_again_until_one_is_refused(monkeypatch, unique):
    numbers = itertools.count()
    monkeypatch.setattr(token, "bearer_token", lambda *_: str(next(numbers)))
    prod, test = (Cluster.model_construct(name=name) for name in ("prod", "test"))

    given = [token_for(cluster, unique) for cluster in (prod, prod, test)]
    forget_tokens()

    assert [*given, token_for(prod, unique)] == ["0", "0", "1", "2"]


def test_token_is_never_signed_with_credentials_that_are_about_to_expire(sts, unique):
    _, lasting = sts("eu-west-1", 2, 60)
    role = arn("iam", f"role/{unique}")
    bearer_token("prod", role)

    assert [key_id(bearer_token("prod", role)) for _ in range(2)] == [lasting, lasting]


@pytest.mark.parametrize(
    ("region", "host"),
    [
        ("us-east-1", "sts.us-east-1.amazonaws.com"),
        ("us-gov-west-1", "sts.us-gov-west-1.amazonaws.com"),
        ("cn-north-1", "sts.cn-north-1.amazonaws.com.cn"),
    ],
)
def test_token_names_the_sts_of_the_providers_own_region(sts, unique, region, host):
    sts(region, 60)

    url = urlsplit(presigned_url(bearer_token("prod", arn("iam", f"role/{unique}"))))

    assert (url.scheme, url.netloc) == ("https", host)
    assert f"%2F{region}%2Fsts%2F" in url.query
