"""Sends raw requests to the API server, and is the only module that knows `kubernetes`.

That package's generated models and DynamicClient are slow to import, and drop or misplace options,
so only its transport is used.
"""

import json
import random
import re
import ssl
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import pydantic_core
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration

from kubestep.kube.client.connections import BrokenError, Connections, UnreachableError
from kubestep.kube.client.failures import ACCESS_PATIENCE, failure
from kubestep.kube.client.token import forget_tokens, token_for
from kubestep.model.errors import ARRIVAL_PATIENCE, AccessError, TransientError
from kubestep.model.objects.identity import Object
from kubestep.model.secrets.redaction import secret_values
from kubestep.run.driver import Context
from kubestep.store.head import REQUEST_SECONDS

JSON = "application/json"
APPLY = "application/apply-patch+yaml"
MERGE = "application/merge-patch+json"
METADATA = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"

_ATTEMPTS = 3
_CONNECT_SECONDS = 4
_LONGEST_PAUSE = 2.0
# An apply is read as YAML, which folds or refuses these even inside quotes.
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_SAFE_BYTES = bytes(range(0x7F))


class Api:
    """Sends requests to one cluster as the run's role, and retries brief failures."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._client = _client(context.cluster.endpoint, context.cluster.ca_pem)
        self._tokens: dict[str, str] = {}

    def get(self, path: str, accept: str = JSON, **query: Any) -> Object:
        """Returns the server's reply to a GET of the path."""
        return self._call("GET", path, query, {"Accept": accept}, None, writes=False)

    def send(
        self,
        method: str,
        path: str,
        body: Any,
        form: str,
        *,
        dry_run: bool,
        accept: str = JSON,
        **query: Any,
    ) -> Object:
        """Sends a write or its dry run, with `form` as its content type, and returns the reply."""
        # The server gives up before we do, so no write lands after we have stopped waiting.
        query["timeout"] = f"{REQUEST_SECONDS - 2}s"
        if dry_run:
            assert method != "DELETE", "A DELETE with a body ignores dryRun in the query."
            query["dryRun"] = "All"
        headers = {"Accept": accept, "Content-Type": form}
        payload = _as_yaml(body) if form == APPLY else body
        return self._call(method, path, query, headers, payload, writes=not dry_run)

    def _call(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        headers: dict[str, str],
        body: Object | bytes | None,
        *,
        writes: bool,
    ) -> Object:
        url = path + _query_string(tuple(query.items()))
        try:
            return self._call_as(self._context.role_arn, method, url, headers, body, writes)
        except AccessError:
            if (spare := self._context.spare_role_arn) is None:
                raise
            # The refusal to report is that of the role in the template.
            with suppress(AccessError):
                return self._call_as(spare, method, url, headers, body, writes)
            raise

    def _call_as(
        self,
        role_arn: str,
        method: str,
        url: str,
        headers: dict[str, str],
        body: Object | bytes | None,
        writes: bool,
    ) -> Object:
        """Returns the reply to a request that is made as this role, in up to three attempts.

        Repeating a write is safe, since each carries the version that it was decided on.
        """
        for attempts_left in reversed(range(_ATTEMPTS)):
            headers["Authorization"] = f"Bearer {self._bearer(role_arn)}"
            if writes:
                self._context.confirm_lock()
            try:
                code, reply, retry_after = self._exchange(method, url, headers, body)
            except BrokenError as error:
                # A kept-alive connection dies while the function sleeps between invocations.
                if attempts_left:
                    continue
                raise TransientError(f"The cluster broke off the connection: {error}") from None
            if code < 300:
                return self._parsed(reply)
            if code in (401, 403):
                forget_tokens()
            if code not in (401, 429, 502, 503, 504) or not attempts_left:
                break
            if code == 401:
                self._tokens.pop(role_arn, None)
            else:
                time.sleep(min(retry_after, _LONGEST_PAUSE) * random.uniform(1, 1.5))
        raise failure(code, reply, method, role_arn)

    def _parsed(self, reply: bytes) -> Object:
        """Returns the reply as an object, and has the run hide its values if it is a Secret.

        A policy's denial may quote a live Secret, whose values no record has.
        """
        obj = dict(json.loads(reply))
        if values := secret_values(obj):
            self._context.conceal(values)
        return obj

    def _exchange(
        self, method: str, url: str, headers: dict[str, str], body: Object | bytes | None
    ) -> tuple[int, bytes, float]:
        seconds = max(1.0, min(REQUEST_SECONDS, self._context.seconds_left()))
        timeout = (min(_CONNECT_SECONDS, seconds), seconds)
        endpoint = self._context.cluster.endpoint
        try:
            reply = self._client.call_api(method, url, headers, body, _request_timeout=timeout)
            retry_after = reply.getheader("Retry-After", "")
            return reply.status, reply.read(), float(retry_after) if retry_after.isdigit() else 0.2
        except UnreachableError:
            raise TransientError(
                f"The cluster's endpoint {endpoint} cannot be reached. If it is private, give the "
                "provider subnets in the cluster's VPC, and a security group that the cluster's "
                "admits on port 443.",
                ARRIVAL_PATIENCE,
            ) from None
        except TimeoutError:
            raise TransientError(f"The cluster gave no answer in {seconds:.0f} s.") from None
        except ssl.SSLError as error:
            detail = " ".join(str(error).split())
            raise TransientError(
                f"TLS to {endpoint} failed, using the CA that EKS gave: {detail}", ACCESS_PATIENCE
            ) from None

    def _bearer(self, role_arn: str) -> str:
        token = self._tokens.get(role_arn) or token_for(self._context.cluster, role_arn)
        self._tokens[role_arn] = token
        return token


@lru_cache(maxsize=8)
def _client(endpoint: str, ca_pem: str) -> Any:
    client: Any = ApiClient(Configuration(host=endpoint))
    client.rest_client.pool_manager = Connections(endpoint, tls_context(ca_pem))
    return client


@lru_cache(maxsize=64)
def _query_string(query: tuple[tuple[str, Any], ...]) -> str:
    return f"?{urlencode(query)}" if query else ""


def tls_context(ca_pem: str) -> ssl.SSLContext:
    """Returns a TLS context that trusts only the cluster's certificate authority."""
    context = ssl.create_default_context(cadata=ca_pem)
    # Older clusters' certificates lack key identifiers, which Python 3.13 demands by default. The
    # chain and host name are still verified. https://github.com/kubernetes-client/python/issues/2394
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _as_yaml(body: Object) -> bytes:
    """Returns JSON in raw UTF-8, since the server's YAML reader refuses an escaped emoji."""
    data = pydantic_core.to_json(body)
    # Searching the whole of a large CRD takes longer than encoding it.
    if _UNSAFE_IN_YAML.search(data.translate(None, _SAFE_BYTES).decode()):
        return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()
    return data
