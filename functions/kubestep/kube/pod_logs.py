"""Reads the last lines and the events of a failed workload's pods.

The Secrets that those pods use are read first, though they may be no part of the release: the
client hides the values of every Secret that it has seen.
"""

from collections.abc import Iterator

from kubestep.kube.client.api import Api
from kubestep.kube.health import Health
from kubestep.model.errors import KubestepError, TransientError
from kubestep.model.objects import kinds
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.resources import Resource
from kubestep.model.order.references import named_by_pod
from kubestep.model.readiness import Query, evidence_for, post_mortem
from kubestep.model.readiness.post_mortem import Container, Excerpt
from kubestep.run.driver import Context
from kubestep.run.plan import Check

_PODS = Resource("v1", "Pod", "pods", namespaced=True)
_MOST_SECRETS = 20
_MOST_BYTES = 1 << 20


class _TextApi(Api):
    """A log is the one reply that is not JSON."""

    def _parsed(self, reply: bytes) -> Object:
        return {"text": reply.decode(errors="replace"), "is_cut": len(reply) >= _MOST_BYTES}


def excerpts_of(check: Check, health: Health, context: Context) -> Iterator[Excerpt]:
    """Yields the events first, since they can be had even where the node does not answer."""
    identity = check.identity
    if identity.group_kind not in kinds.WORKLOADS:
        return
    home = identity.namespace
    for live in health.answers([Query(check.api_version, identity.kind, home, identity.name)]):
        related = health.answers([query for query in evidence_for(live) if query.kind != "Event"])
        pods = post_mortem.failing_pods(live, related)
        health.answers([Query("v1", "Secret", home, name) for name in _secrets_used(pods)])
        for obj in pods if identity.group_kind == kinds.POD else [live, *pods]:
            about = f"involvedObject.uid={obj['metadata']['uid']}"
            if events := health.answers([Query("v1", "Event", home, field_selector=about)]):
                yield Excerpt(source=Identity.of(obj), lines=post_mortem.event_lines(events))
        for pod in pods:
            for container in post_mortem.failing_containers(pod):
                yield _last_lines(Identity.of(pod), container, context)


def _secrets_used(pods: list[Object]) -> list[str]:
    specs = (pod["spec"] | {"imagePullSecrets": []} for pod in pods)
    names = {name for spec in specs for kind, name in named_by_pod(spec) if kind == kinds.SECRET}
    return sorted(names - {""})[:_MOST_SECRETS]


def _last_lines(pod: Identity, container: Container, context: Context) -> Excerpt:
    excerpt = Excerpt(source=pod, container=container.name, note=container.note)
    if not container.has_run:
        return excerpt
    try:
        reply = _TextApi(context).get(
            f"{_PODS.path(pod.namespace, pod.name)}/log",
            "*/*",
            container=container.name,
            previous=str(container.has_restarted).lower(),
            tailLines=post_mortem.LINES,
            limitBytes=_MOST_BYTES,
        )
    except (KubestepError, TransientError) as error:
        excerpt.note += f". Its log could not be read: {error}"
        return excerpt
    *excerpt.lines, rest = reply["text"].replace("\r\n", "\n").split("\n")
    # A line that the limit has cut may end in half a secret, which would not be recognized.
    excerpt.lines += [rest] if rest and not reply["is_cut"] else []
    return excerpt
