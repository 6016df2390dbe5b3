"""The environment that the template gives every function."""

import os


def bucket() -> str:
    return os.environ["KUBESTEP_BUCKET"]


def state_machine_arn() -> str:
    return os.environ["KUBESTEP_STATE_MACHINE_ARN"]


def deployer_role_arn() -> str:
    return os.environ["KUBESTEP_DEPLOYER_ROLE_ARN"]


def secret_prefix() -> str:
    return os.environ["KUBESTEP_SECRET_PREFIX"]


def revisions_kept() -> int:
    return int(os.environ["KUBESTEP_REVISIONS_KEPT"])
