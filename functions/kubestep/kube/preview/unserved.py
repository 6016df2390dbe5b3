"""Goes back to a declaration whose API version the cluster has stopped serving since.

A CRD's upgrade cannot always be undone. Its instances then go back through a version that is still
served, or stay as they are with a warning.
"""

from contextlib import suppress
from dataclasses import replace

from kubestep.kube.client.discovery import Discovery
from kubestep.kube.client.failures import ForbiddenError
from kubestep.kube.client.reader import Reader
from kubestep.kube.preview import changes
from kubestep.kube.writer import Writer
from kubestep.model.errors import RejectedError
from kubestep.model.fields import adaptations
from kubestep.model.fields.adaptations import plain_body
from kubestep.model.objects.identity import Object
from kubestep.model.objects.kinds import CRD, defined_kinds, served_versions
from kubestep.model.objects.lookup import text_at
from kubestep.model.objects.resources import Resource
from kubestep.run.desired import Desired, Preview

_CRDS = Resource(f"{CRD[0]}/v1", CRD[1], "customresourcedefinitions", False)


def preview(
    desired: Desired, live: Object | None, discovery: Discovery, reader: Reader, writer: Writer
) -> Preview | None:
    """Returns None unless the version is gone for good, and the declaration worked before."""
    if not (desired.goes_back or desired.is_as_committed):
        return None
    declared, identity = desired.entry.object["apiVersion"], desired.entry.identity
    served = discovery.any_version(declared, identity.kind)
    if not served or served.api_version == declared:
        return None
    crd = None
    with suppress(ForbiddenError):
        crd = reader.get(_CRDS, "", f"{served.plural}.{served.group}")
    if served.namespaced != bool(identity.namespace) or _will_be_served(desired, crd):
        return None
    because = f"because the cluster no longer serves {declared}."
    # Without a webhook, the server itself converts by changing nothing but the `apiVersion`.
    is_convertible = crd and text_at(crd, "spec", "conversion", "strategy") == "None"
    if is_convertible and (result := _through(served, desired, live, reader, writer)):
        result.warnings.append(f"is applied as {served.api_version}, {because}")
        return result
    warning = f"{'stays as it is' if live else 'cannot be created again'}, {because}"
    writes = [{"verb": "mark"}] if desired.marks_differ else []
    return Preview(
        "unchanged", writes, warnings=[warning], verify=False, repeatable=False, falls_short=True
    )


def _will_be_served(desired: Desired, crd: Object | None) -> bool:
    """The release's own CRD brings the version back, unless it has to stay upgraded."""
    crds = defined_kinds(entry.object for entry in desired.siblings.values())
    own = crds.get(desired.entry.identity.group_kind)
    if own is None or (crd and adaptations.stranded_versions(own, crd)):
        return False
    return desired.entry.object["apiVersion"].rpartition("/")[2] in served_versions(own)


def _through(
    served: Resource, desired: Desired, live: Object | None, reader: Reader, writer: Writer
) -> Preview | None:
    """None if the declaration does not fit the served version's schema."""
    converted = desired.entry.object | {"apiVersion": served.api_version}
    desired = replace(
        desired, entry=desired.entry.model_copy(update={"object": converted}), validate=True
    )
    try:
        result = changes.preview(desired, live, reader, writer)
    except RejectedError as refusal:
        if refusal.by == "schema":
            return None
        raise
    # A write without a body would send the declaration, at its own version.
    result.writes = [{"body": plain_body(converted)} | write for write in result.writes]
    return None if result.effect == "replaced" else result
