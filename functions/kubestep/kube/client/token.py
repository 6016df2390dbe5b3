"""Makes the bearer token that EKS takes.

The token is a presigned STS request, which the cluster sends to learn who is calling. Signing it
needs only the role's keys, so no `aws` command is needed.
"""

import base64
import threading
import time

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from kubestep import aws
from kubestep.kube.client import login
from kubestep.run.spec import Cluster

# EKS honours a token for 15 minutes whatever this says, but refuses one that says more.
_EXPIRES_SECONDS = 60
# The cluster checks each new token with STS. So one serves a stack's next resources too, and a
# whole batch of a drift round.
_REUSE_SECONDS = 120

_lock = threading.Lock()
_given: dict[tuple[str | None, str, str], tuple[str, float]] = {}


def token_for(cluster: Cluster, role_arn: str) -> str:
    """Returns a token of the role, from the cluster's login function if it has one."""
    key = cluster.login_function, cluster.name, role_arn
    with _lock:
        token, given_at = _given.get(key, ("", 0.0))
        if time.time() > given_at + _REUSE_SECONDS:
            token = _new_token(cluster, role_arn)
            _given[key] = token, time.time()
        return token


def _new_token(cluster: Cluster, role_arn: str) -> str:
    if (function := cluster.login_function) is None:
        return bearer_token(cluster.name, role_arn)
    role = None if role_arn == function else role_arn
    return str(login.ask(function, "GetToken", cluster.name, role)["Token"])


def forget_tokens() -> None:
    """Drops every token, after a cluster has refused one."""
    _given.clear()


def bearer_token(cluster_name: str, role_arn: str) -> str:
    """Returns a token with which the role can call this cluster for up to 15 minutes."""
    sts = aws.client("sts").meta
    credentials = aws.keys_of(role_arn)
    request = AWSRequest(
        "GET",
        f"{sts.endpoint_url.rstrip('/')}/?Action=GetCallerIdentity&Version=2011-06-15",
        headers={"x-k8s-aws-id": cluster_name},
    )
    SigV4QueryAuth(credentials, "sts", sts.region_name, _EXPIRES_SECONDS).add_auth(request)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(str(request.url).encode()).decode().rstrip("=")
