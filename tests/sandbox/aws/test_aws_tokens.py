import base64
import ssl

import pytest
import urllib3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

pytestmark = pytest.mark.xdist_group("probe")

STS = "https://sts.us-east-1.amazonaws.com"  # only signed for, never called


def token(probe, role=None, host=STS, cluster="sandbox", expires=60, action="GetCallerIdentity"):
    assumed = probe.client("sts").assume_role(
        RoleArn=role or probe.deployer_role_arn, RoleSessionName="test"
    )
    keys = [assumed["Credentials"][it] for it in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
    headers = {"x-k8s-aws-id": cluster} if cluster else {}
    request = AWSRequest("GET", f"{host}/?Action={action}&Version=2011-06-15", headers)
    SigV4QueryAuth(Credentials(*keys), "sts", "us-east-1", expires).add_auth(request)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("=")


def list_secrets(probe, bearer):
    tls = ssl.create_default_context(cadata=probe.control_plane.ca_pem)
    with urllib3.PoolManager(ssl_context=tls) as pool:
        url = f"{probe.control_plane.url}/api/v1/secrets"
        return pool.request("GET", url, headers={"Authorization": f"Bearer {bearer}"}).status


def test_the_deployer_role_is_cluster_admin(probe):
    assert list_secrets(probe, token(probe)) == 200


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"cluster": "another"}, "none of the cluster's names"),
        ({"cluster": None}, "does not sign x-k8s-aws-id"),
        ({"expires": 901}, "X-Amz-Expires"),
        ({"action": "GetSessionToken"}, "not a GetCallerIdentity"),
        ({"host": "https://example.invalid"}, "not STS"),
    ],
)
def test_a_flawed_token_is_refused_with_its_reason(probe, flaw, reason):
    mark = probe.log_mark()
    assert list_secrets(probe, token(probe, **flaw)) == 401
    assert reason in probe.logs(mark)


def test_an_old_token_is_refused(probe, monkeypatch):
    monkeypatch.setattr(probe.eks, "token_lifetime", 0)
    assert list_secrets(probe, token(probe)) == 401


def test_other_roles_have_the_access_that_they_are_given(probe, unique):
    role = f"arn:aws:iam::123456789012:role/{unique}"
    assert list_secrets(probe, token(probe, role)) == 401
    probe.eks.grant_access(role)
    assert list_secrets(probe, token(probe, role)) == 403
    probe.eks.grant_access(role, groups=["system:masters"])
    assert list_secrets(probe, token(probe, role)) == 200
    probe.eks.revoke_access(role)
    assert list_secrets(probe, token(probe, role)) == 401
