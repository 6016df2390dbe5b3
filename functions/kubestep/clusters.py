"""Finds a cluster's endpoint and certificate authority."""

import base64

from botocore.exceptions import ClientError

from kubestep import aws
from kubestep.model.charter import Cluster
from kubestep.model.errors import KubestepError


def describe(name: str) -> Cluster | None:
    """None if there is no such cluster, or if it is being deleted."""
    with aws.explained("EKS"):
        try:
            cluster = aws.client("eks").describe_cluster(name=name)["cluster"]
        except ClientError as error:
            if aws.code_of(error) == "ResourceNotFoundException":
                return None
            raise
    if cluster.get("status") == "DELETING":
        return None
    if not cluster.get("endpoint"):
        raise KubestepError(
            f"Cluster {name} is {cluster.get('status')}, and has no endpoint. "
            "Make this resource depend on the cluster."
        )
    return Cluster(
        name=name,
        arn=cluster["arn"],
        endpoint=cluster["endpoint"].rstrip("/"),
        ca_pem=base64.b64decode(cluster["certificateAuthority"]["data"]).decode(),
        version=cluster["version"],
        created_at=cluster["createdAt"].timestamp(),
        auto_mode=bool(cluster.get("computeConfig", {}).get("enabled")),
    )
