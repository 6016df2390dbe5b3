"""The objects of a release, as the store keeps them.

One shape serves a revision, the target of a run and the intent that a run records before it writes.
That is why restoring is only deploying a stored record.
"""

from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, ValidationInfo, model_validator

from kubestep.model.fields.found import Found
from kubestep.model.foreign_values import ForeignValues
from kubestep.model.objects.annotations import is_patch
from kubestep.model.objects.identity import ADDON_GROUP, Identity, Object
from kubestep.model.objects.ownership import Ownership
from kubestep.model.objects.resources import Resource
from kubestep.model.stored import Document, Stored, digest_of
from kubestep.store import format_1
from kubestep.store.chart import DeployedChart
from kubestep.store.journal import Line, Place


class OutputSource(Stored):
    """The object and the field that an output is read from."""

    object: str
    json_path: str
    may_be_secret: bool = False
    """A secret is then answered with `NoEcho`, where it would be refused."""


class Settings(Stored):
    """The properties that outlive their request, since later runs act on them."""

    role_arn: str | None = None
    namespace: str = "default"
    replace: bool = False
    prune: bool = True
    prune_allowlist: list[tuple[str, str]] | None = None
    overwrite: bool = False
    take_ownership: bool = False
    skip_validation: bool = False
    wait: bool = True
    run_tests: bool = False
    alarms: list[str] = []
    bake_seconds: int = 300
    restart_on_change: bool = False
    on_drift: Literal["report", "mend", "ignore"] = "report"
    readiness: dict[str, dict[str, str]] = {}
    """The property as it was written: by kind, its `Wait` and `Fail` rules."""
    timeout_seconds: int = 1200
    outputs: dict[str, OutputSource] = {}
    chart: DeployedChart | None = None
    shared_with_tools: bool = False
    """aws-cdk's handler may serve the next request, so what kubectl and helm rely on is kept."""
    keeps_ready: bool = False
    """Without `wait`: what was ready before the change has to be ready after it."""
    login_function: str | None = None
    """The function that gives the cluster's description and tokens, in place of a role."""
    construct_path: str = ""


class References(Stored, frozen=True):
    """An object before its secret references were resolved, and the values that they had.

    A chart's object has masks wherever it follows from a secret, and no values.
    """

    unresolved: Object
    values: dict[str, str]


class Entry(Stored, frozen=True):
    """One object of a release."""

    object: Object
    """As declared, with secrets resolved."""
    digest: str = ""
    references: References | None = None
    pinned: dict[str, Any] = Field(default_factory=dict)
    """What its driver resolved once and keeps to, such as an add-on's `latest`."""
    ownership: Ownership = Field(default_factory=Ownership)
    uid: str = ""
    version: str = ""
    """The resourceVersion at which the live object is known to match. Empty if none is."""
    found: Found | None = None
    is_remade: bool = False
    """Someone made the release's object anew, without the claim. It is written but not deleted."""
    overwritten: tuple[Object, ...] = ()
    """In an intent: what earlier unfinished work declared, which may still be on the object."""
    leaving: bool = False
    """In an intent: the run is letting it go."""
    was_ready: bool = False
    """In an intent: it was ready before the run, which therefore has to leave it so."""

    @classmethod
    def declaring(cls, obj: Object) -> Self:
        """Returns an entry for an object that has yet to meet the cluster."""
        return cls(object=obj, digest=digest_of(obj))

    @property
    def identity(self) -> Identity:
        """The identity of the declared object."""
        return Identity.of(self.object)

    @property
    def is_whole(self) -> bool:
        """False for a patch, which only sets fields on someone else's object."""
        return not is_patch(self.object)

    @property
    def owners(self) -> list[str]:
        """The releases that share the whole object. A patch is a guest, and has none."""
        return self.ownership.claims if self.is_whole else []


class Listing(NamedTuple):
    """An object as one release lists it, with that release's settings."""

    entry: Entry
    settings: Settings


class RecordFile(Document):
    """A file that holds a record, of which a subclass may read only a part."""

    format: int = 2


class Record(RecordFile):
    """A revision or an intent."""

    settings: Settings = Settings()
    entries: list[Entry] = []
    secrets: list[str] = []
    """What references resolved to, and what a chart made of that, for later runs to hide."""
    lacks_references: bool = False
    """Its secrets come from a record of format 1, which did not keep their references."""
    chart_values: dict[str, Any] | None = None
    """The values that a chart's objects have, if a secret was rotated after its stored render."""
    journal: list[Line] = []
    foreign_values: list[ForeignValues] = []
    """The rest of the journal: values of others that the change overwrote or deleted."""

    @model_validator(mode="before")
    @classmethod
    def _translate_format_1(cls, stored: Any, info: ValidationInfo) -> Any:
        if not isinstance(stored, dict) or stored.get("format") != 1:
            return stored
        journal = format_1.journal_of(stored, info.context or Place())
        lacks_references = bool(stored.get("secrets"))
        return stored | {
            "format": 2,
            "journal": list(journal),
            "lacks_references": lacks_references,
        }

    def by_identity(self) -> dict[Identity, Entry]:
        """Returns the entries by their objects' identities."""
        return {entry.identity: entry for entry in self.entries}

    def addon_versions(self) -> dict[str, str]:
        """Returns the version that each add-on was given, with `latest` and `default` resolved."""
        return {
            entry.identity.name: entry.pinned.get("version") or entry.object["spec"]["version"]
            for entry in self.entries
            if entry.object["apiVersion"].startswith(f"{ADDON_GROUP}/")
        }

    def digest(self) -> str:
        """Returns a digest of the declarations, which is equal for revisions of equal content."""
        return digest_of(
            sorted(e.digest + (digest_of(e.pinned) if e.pinned else "") for e in self.entries)
        )


class Target(Record):
    """A record to reach: a revision, or a manifest that has yet to meet the cluster."""

    locations: list[str] = []
    """Where each entry of a manifest stands in its source."""
    warnings: list[str] = []
    hooks: list[dict[str, Any]] | None = None
    """Those of a chart that the run has rendered, whose own file can be megabytes to read."""
    kinds: list[Resource] = []
    """The built-in ones that the run has looked up for it, which later steps need not ask for."""

    def without_objects(self) -> Self:
        """Returns what the target says of the release as a whole."""
        of_objects = ("entries", "locations", "journal", "foreign_values")
        return self.model_copy(update={name: [] for name in of_objects})
