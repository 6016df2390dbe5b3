"""What a run was asked to do, by CloudFormation or by an operator.

Both become one `Request`, which stays in the store, since it can hold Secrets and the ResponseURL.
"""

import json
import re
from typing import Any, Literal, Self

from pydantic import Field

from kubestep.inputs.properties.aws_cdk import AWS_CDK_TYPES
from kubestep.inputs.properties.types import MANIFEST_TYPE, RESOURCE_TYPES
from kubestep.model.errors import KubestepError
from kubestep.model.stored import Document, Stored
from kubestep.model.suggestions import suggestion
from kubestep.store.names import ACTIONS, CLUSTER_NAME, RELEASE_NAME, Action, Release

LONGEST_SERVICE_TIMEOUT = 3600
LONGEST_BY = 256
KUBERNETES_VERSION = r"1\.[1-9][0-9]{0,2}"
_EXTRA_INPUT: dict[str, tuple[str, ...]] = {
    "apply": ("properties", "type"),
    "reconcile": ("remove_added", "take_ownership"),
    "plan": (
        "of",
        "remove_added",
        "take_ownership",
        "properties",
        "old_properties",
        "type",
        "revision",
        "siblings",
        "upgrade_to",
    ),
    "rollback": ("revision",),
}
# A mend is a reconcile that yields, and a check is the plan of one.
_YIELDING: dict[str, Action] = {"check": "plan", "mend": "reconcile"}
_VERBS = (*ACTIONS, *_YIELDING)
_ROLLBACK_STATUSES = {
    "Update": ("UPDATE_ROLLBACK_IN_PROGRESS",),
    "Delete": ("ROLLBACK_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS"),
}
_IMPLIES: dict[str, Action] = {"properties": "apply", "revision": "rollback"}


class StackState(Stored):
    """What CloudFormation said that a request's stack was doing."""

    status: str = ""
    root_status: str = ""
    """That of a nested stack's root."""
    root_id: str = ""
    """The id of that root, or else the stack's own."""
    changed_at: float | None = None
    """When the stack was created or last updated."""
    error: str = ""
    """Why the status could not be read."""

    @property
    def is_being_deleted(self) -> bool:
        """True if every resource of the stack is getting a Delete."""
        statuses = {self.status, self.root_status}
        return not statuses.isdisjoint(("DELETE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS"))


class Caller(Stored):
    """The CloudFormation request behind a run."""

    request_type: Literal["Create", "Update", "Delete"]
    request_id: str
    stack_id: str
    logical_id: str
    physical_id: str
    """The id to answer with on success."""
    physical_id_on_failure: str
    response_url: str = Field(repr=False)
    properties_digest: str
    old_properties_digest: str
    stack: StackState | None = None
    """None until Begin has asked. A Create needs no answer."""
    only_records: bool = False
    """It is a companion that has another resource recorded, and a failure only warns."""
    construct_path: str = ""
    """That of the other resource."""

    @property
    def is_rolling_back(self) -> bool:
        """True if the stack is in the phase of a rollback that sends requests of this type."""
        statuses = {self.stack.status, self.stack.root_status} if self.stack else set()
        return not statuses.isdisjoint(_ROLLBACK_STATUSES.get(self.request_type, ()))

    @property
    def status_error(self) -> str:
        """Why it is unknown whether the stack is rolling back, or "" if that is known."""
        return self.stack.error if self.stack else ""

    @property
    def has_invented_id(self) -> bool:
        """True if CloudFormation made the id up, having stopped waiting for a Create."""
        return not self.physical_id.startswith("kubestep:")


class Relay(Stored):
    """How aws-cdk's kubectl handler reaches the cluster, as the relay in its place tells it."""

    login_function: str | None = None
    """The function that looks the cluster up and makes tokens, with the handler's role."""
    in_vpc: bool = False


class Request(Document):
    """One action on one release."""

    action: Action
    deed: Action
    """The stored name of `operation`."""
    cluster: str
    release_name: str
    resource_type: str = MANIFEST_TYPE
    properties: dict[str, Any] | None = Field(default=None, repr=False)
    old_properties: dict[str, Any] | None = Field(default=None, repr=False)
    """For aws-cdk's types: what the resource had before an Update or a Delete."""
    relay: Relay | None = None
    revision: int | None = None
    siblings: str | None = None
    """For a plan: the address of a file that says what the rest of the stack will bring."""
    upgrade_to: str | None = None
    """For a plan: the version of Kubernetes to check the current revision against."""
    yields: bool = False
    """It is a check or a mend, and gives way to every other run."""
    removes_added: bool = False
    takes_ownership: bool = False
    caller: Caller | None = None
    by: str = ""
    """Who started the run by hand, in their own words. Nothing vouches for it."""
    issued_at: float
    received_at: float
    time_allowed: int = LONGEST_SERVICE_TIMEOUT

    @property
    def operation(self) -> Action:
        """The action itself, or for a plan the one that is planned."""
        return self.deed

    @property
    def release(self) -> Release:
        """The cluster and the release's name."""
        return Release(self.cluster, self.release_name)

    @property
    def verb(self) -> str:
        """The action as an execution's input names it."""
        if self.yields:
            return "check" if self.action == "plan" else "mend"
        return self.action

    @property
    def names_a_release(self) -> bool:
        """False if a template gave a name that can have no record."""
        return bool(
            CLUSTER_NAME.fullmatch(self.cluster) and RELEASE_NAME.fullmatch(self.release_name)
        )

    @property
    def stop_at(self) -> float:
        """When all work ends, so that the answer is in time even after a step that hangs."""
        return self.issued_at + self.time_allowed - min(150, self.time_allowed / 6)

    @property
    def half_time(self) -> float:
        """When Begin stops waiting for anything, so that there is time left for the work."""
        return self.issued_at + self.time_allowed / 2

    @classmethod
    def by_hand(cls, given: Any, started_at: float) -> Self:
        """Returns the request in an operator's execution input, or raises to name its fault."""
        action = _action(given)
        cluster, release = given.get("cluster"), given.get("release")
        properties, revision = given.get("properties"), given.get("revision")
        operation = _planned(given) if action == "plan" else action
        if not isinstance(properties, dict) and (properties is not None or operation == "apply"):
            raise KubestepError(f'{action} needs "properties": a JSON object, as in a template.')
        if properties is not None:
            cluster = properties.get("ClusterName") if cluster is None else cluster
            properties = {"ClusterName": cluster, **properties}
            if properties["ClusterName"] != cluster:
                raise KubestepError('"cluster" and the ClusterName in "properties" differ.')
        if not isinstance(cluster, str) or not CLUSTER_NAME.fullmatch(cluster):
            raise KubestepError('"cluster" must be the name of an EKS cluster.')
        if not isinstance(release, str) or not RELEASE_NAME.fullmatch(release):
            raise KubestepError('"release" must be "<stack name>/<logical id>", as "shop/Storage".')
        return cls(
            action=action,
            deed=operation,
            cluster=cluster,
            release_name=release,
            resource_type=_type(given),
            properties=properties,
            old_properties=given.get("old_properties"),
            revision=_revision(revision),
            siblings=None if given.get("siblings") is None else str(given["siblings"])[:2000],
            upgrade_to=_upgrade_to(given.get("upgrade_to"), operation),
            yields=given["action"] in _YIELDING,
            removes_added=_reconcile_option(given, "remove_added", operation),
            takes_ownership=_reconcile_option(given, "take_ownership", operation),
            by=_by(given.get("by", "")),
            issued_at=started_at,
            received_at=started_at,
        )


def _action(given: Any) -> Action:
    if not isinstance(given, dict) or "action" not in given:
        raise KubestepError(
            'The input must be a JSON object with "action", "cluster" and "release". '
            f"The actions are {', '.join(_VERBS)}."
        )
    action: Action = given["action"]
    if action not in _VERBS:
        raise KubestepError(
            f"There is no action {json.dumps(action)[:60]}. The actions are {', '.join(_VERBS)}."
        )
    known = ("action", "cluster", "release", "by", *_EXTRA_INPUT.get(action, ()))
    for name in given.keys() - known:
        raise KubestepError(f'{action} takes no "{name[:60]}". {suggestion(name, known)}')
    return _YIELDING.get(action, action)


def _planned(given: dict[str, Any]) -> Action:
    implied = [operation for name, operation in _IMPLIES.items() if given.get(name) is not None]
    operation: Action = given.get("of", next(iter(implied), "reconcile"))
    if operation == "plan" or operation not in ACTIONS:
        raise KubestepError('"of" must be apply, rollback, reconcile, delete or forget.')
    if any(other != operation for other in implied):
        raise KubestepError(
            '"properties" goes with a plan of apply, "revision" with one of rollback.'
        )
    return operation


def _type(given: dict[str, Any]) -> str:
    """aws-cdk's types can only be planned, since only their stack may change them."""
    name, old = str(given.get("type", MANIFEST_TYPE)), given.get("old_properties")
    is_served = name in AWS_CDK_TYPES and "old_properties" in _EXTRA_INPUT[given["action"]]
    if not (is_served or name in RESOURCE_TYPES):
        raise KubestepError(f'"type" must be {" or ".join(RESOURCE_TYPES)}.')
    if old is not None and not (is_served and isinstance(old, dict)):
        raise KubestepError('"old_properties" is a JSON object, and goes with a type of aws-cdk.')
    return name


def _revision(given: Any) -> int | None:
    if given is None:
        return None
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(given)):
        raise KubestepError('"revision" must be a whole number, from 1.')
    return int(given)


def _upgrade_to(given: Any, operation: Action) -> str | None:
    is_version = isinstance(given, str) and re.fullmatch(KUBERNETES_VERSION, given)
    if given is not None and not (is_version and operation == "reconcile"):
        raise KubestepError('"upgrade_to" is a string such as "1.35", and goes with no other plan.')
    return given and str(given)


def _reconcile_option(given: dict[str, Any], name: str, operation: Action) -> bool:
    is_on = given.get(name, False)
    if not isinstance(is_on, bool) or (is_on and operation != "reconcile"):
        raise KubestepError(f'"{name}" must be true or false, and goes with reconcile.')
    return is_on


def _by(given: Any) -> str:
    if not isinstance(given, str) or len(given) > LONGEST_BY:
        raise KubestepError(f'"by" must be a string of at most {LONGEST_BY} characters.')
    return given
