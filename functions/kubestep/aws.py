"""Makes the functions' AWS clients, and turns their errors into kubestep's.

Clients and assumed roles are kept between invocations, because making them is slow. They share
short timeouts, since the workflow retries too.
"""

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from typing import Any, Literal, cast

import botocore.session
from botocore.config import Config
from botocore.credentials import ReadOnlyCredentials
from botocore.exceptions import BotoCoreError, ClientError
from botocore.handlers import add_expect_header
from botocore.loaders import JSONFileLoader
from botocore.utils import parse_timestamp

from kubestep.model.errors import AccessError, KubestepError, TransientError

# The bundle holds the models of these services and no others. The bundler reads this line.
Service = Literal[
    "cloudformation",
    "cloudwatch",
    "ecr",
    "eks",
    "events",
    "lambda",
    "s3",
    "secretsmanager",
    "ssm",
    "stepfunctions",
    "sts",
]

# Short, because the workflow retries too, and a VPC without a route only hangs.
CONFIG = Config(
    connect_timeout=4,
    read_timeout=20,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=16,
)
# A role that was made moments ago cannot be assumed at once.
_NEW_ROLE_PATIENCE = 20.0
# A token dies with the credentials that signed it, and a step has to end before they do.
_RENEW_BEFORE_SECONDS = 600
_THROTTLED = {"Throttling", "ThrottlingException", "RequestLimitExceeded", "RequestTimeout"}

_lock = threading.RLock()
_assumed: dict[str, tuple[ReadOnlyCredentials, float]] = {}


class _ModelLoader(JSONFileLoader):
    """Reads a service's model into plain dicts, which takes half as long as botocore's own."""

    def _load_file(self, full_path: str, open_method: Any) -> Any:
        with suppress(FileNotFoundError), open_method(full_path, "rb") as file:
            return json.load(file)


@cache
def client(service: Service, region: str | None = None) -> Any:
    """Returns a client with the function's own role, by default in the function's own region."""
    return _new_client(service, region_name=region)


def client_as(role_arn: str, service: Service) -> Any:
    """Returns a client with an assumed role. It is the same one until the keys are renewed."""
    return _client_with(keys_of(role_arn), service)


@cache
def _own_session() -> botocore.session.Session:
    """boto3's would make the same clients, after loading a transfer manager that nothing uses."""
    session = botocore.session.get_session()
    # The store's files are small, and asking first whether S3 will take one is a round trip.
    session.unregister("before-call.s3", cast(Any, add_expect_header))
    session.get_component("data_loader").file_loader = _ModelLoader()
    # Each reply of S3 has a date, and reading it takes a tenth of the call's processor time.
    dates = lru_cache(maxsize=64)(parse_timestamp)
    session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=dates)
    return session


@lru_cache(maxsize=16)
def _client_with(keys: ReadOnlyCredentials, service: Service) -> Any:
    return _new_client(
        service,
        aws_access_key_id=keys.access_key,
        aws_secret_access_key=keys.secret_key,
        aws_session_token=keys.token,
    )


def _new_client(service: Service, **settings: Any) -> Any:
    """All clients come from one session, since each session is slow to make."""
    # Clients can be shared between threads, but making one is not safe.
    with _lock:
        return _own_session().create_client(service, config=CONFIG, **settings)


def keys_of(role_arn: str) -> ReadOnlyCredentials:
    """Returns keys of the role, which is assumed again shortly before they expire."""
    with _lock:
        keys, expires_at = _assumed.get(role_arn, (None, 0.0))
        if keys is None or expires_at - time.time() < _RENEW_BEFORE_SECONDS:
            keys, _ = _assumed[role_arn] = _assume(role_arn)
        return keys


def _assume(role_arn: str) -> tuple[ReadOnlyCredentials, float]:
    try:
        with explained("STS"):
            reply = client("sts").assume_role(RoleArn=role_arn, RoleSessionName="kubestep")
    except KubestepError as error:
        raise AccessError(
            f"The provider cannot assume {role_arn}. List it in the provider's AssumableRoleArns, "
            f"and let its trust policy admit the provider. {error}",
            _NEW_ROLE_PATIENCE,
        ) from None
    given = reply["Credentials"]
    keys = ReadOnlyCredentials(
        given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"]
    )
    return keys, given["Expiration"].timestamp()


def code_of(error: ClientError) -> str:
    """Returns the error's AWS code, such as `NoSuchKey`."""
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def explained(subject: str) -> Iterator[None]:
    """Raises boto3's errors as TransientError if they may pass, and else as KubestepError."""
    try:
        yield
    except ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        detail = error.response.get("Error", {}).get("Message", "")
        message = f"{subject} answered {code_of(error)} to {error.operation_name}: {detail}"
        if status == 429 or status >= 500 or code_of(error) in _THROTTLED:
            raise TransientError(message) from None
        raise KubestepError(message) from None
    except BotoCoreError as error:
        raise TransientError(
            f"{subject} cannot be reached ({type(error).__name__}). "
            "In a VPC without NAT, the provider needs an endpoint for it."
        ) from None
