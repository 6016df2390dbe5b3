"""Finds the other resources that deploy a chart under the same Helm release name.

In a rename there are two for a while. The new one then goes on from the old one's render, and the
Delete of either must run no hook, since the software stays.
"""

from collections.abc import Iterable

from kubestep.model.objects.ownership import stack_of
from kubestep.run.spec import RunSpec
from kubestep.store.bucket import Store
from kubestep.store.chart import DeployedChart
from kubestep.store.head import Head
from kubestep.store.names import Release


def in_the_stack(store: Store, head: Head) -> set[str]:
    """Returns the names of the releases of the head's stack on its cluster."""
    return {each.name for each in store.releases(f"{head.cluster}/{stack_of(head.release)}/")}


def charts_of(store: Store, head: Head, releases: Iterable[str]) -> list[DeployedChart]:
    """Returns the charts that those releases have committed, apart from the head's own."""
    names = sorted(set(releases) - {head.release})
    others = store.heads(Release(head.cluster, name) for name in names)
    revisions = (it.committed for it in others if it.cluster_created_at == head.cluster_created_at)
    return [it.settings.chart for it in revisions if it and it.settings.chart]


def same_helm_release(
    store: Store, spec: RunSpec, chart: DeployedChart
) -> dict[str, DeployedChart]:
    """Returns the stack's other releases that deploy this Helm release, or have begun to."""
    found, (cluster, name) = {}, spec.release
    stack = store.releases(f"{cluster}/{stack_of(name)}/")
    for other in store.heads(release for release in stack if release.name != name):
        theirs = latest.settings.chart if (latest := other.unfinished or other.committed) else None
        is_beside = other.cluster_created_at == spec.cluster.created_at
        if is_beside and theirs and theirs.helm_release == chart.helm_release:
            found[other.release] = theirs
    return found
