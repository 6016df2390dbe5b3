"""The planners that look for drift: of `reconcile --remove-added`, of a mend and of a check.

A preview has the declared fields that differ. These add those that were added by hand, those that
cannot be set back, and who wrote each.
"""

from dataclasses import replace

from kubestep.engine.decide.planner import Planner, Siblings
from kubestep.features.drift import authors, verdicts
from kubestep.features.drift.check import NEW_CLUSTER
from kubestep.model.errors import WebhookDownError
from kubestep.model.fields import additions, comparison, fieldsets, managers
from kubestep.model.fields.differences import differences
from kubestep.model.objects.annotations import ignores_drift
from kubestep.model.objects.identity import Object
from kubestep.ownership import claims, decisions
from kubestep.ownership.facts import Facts
from kubestep.run.desired import Desired, Preview
from kubestep.run.plan import Change, Decision, Effect
from kubestep.store.chart import namespace_for


class DriftPlanner(Planner):
    """Also finds the fields that were added by hand, and says who wrote each field."""

    def _ask_driver(self, desired: Desired, facts: Facts) -> Preview:
        preview, live = super()._ask_driver(desired, facts), facts.live
        if live is None or ignores_drift(live):
            return preview
        preview = self._with_all_drift(preview, desired, live)
        if not preview.fields:
            return preview
        own = managers.manager_for(desired.entry.object, facts.release)
        whole = self._drivers.of(facts.identity).complete(live)
        return replace(preview, fields=authors.attributed(preview.fields, whole, own))

    def _with_all_drift(self, preview: Preview, desired: Desired, live: Object) -> Preview:
        # People may add what they like to an object that is not the release's own.
        if desired.is_guest or _is_only_implied(desired) or preview.effect == "replaced":
            return preview
        added = self._drivers.of(desired.entry.identity).additions(desired.entry.object, live)
        if not added:
            return preview
        known = {field.path for field in preview.fields}
        fields = [*preview.fields, *(field for field in added if field.path not in known)]
        # A check writes nothing, so there this only says that something could be done.
        may_remove = desired.leg.removes_added or not preview.warnings
        writes = [*preview.writes, *([{"verb": "remove added"}] if may_remove else [])]
        return replace(preview, effect="configured", writes=writes, reason="", fields=fields)


class MendPlanner(DriftPlanner):
    """Sets back only what surely is drift, and never replaces."""

    def decide(self, facts: Facts, siblings: Siblings, *, validate: bool = True) -> Decision:
        """Returns the decision about a declared object. The server always checks it first."""
        if passed_over := verdicts.without_looking(facts):
            return passed_over
        entry = claims.claim(facts)
        preview = self._preview(decisions.desired(facts, entry, siblings, validate=True), facts)
        if not verdicts.has_drifted(preview):
            return verdicts.left_alone(facts)
        if facts.leg.is_rebuild:
            return self._unmendable(facts, NEW_CLUSTER, preview)
        if (obstacle := verdicts.obstacle_to_mending(facts, preview)) is not None:
            return self._unmendable(facts, obstacle, preview)
        return decisions.decide(facts, entry, verdicts.as_drift(facts, preview))

    def after_error(self, facts: Facts, error: Exception, *, may_come: bool) -> Decision | None:
        """Returns the drift that the error shows, if any."""
        obstacle = verdicts.obstacle_in(error, facts, may_come=may_come)
        obstacle = NEW_CLUSTER if facts.leg.is_rebuild and facts.was_read else obstacle
        return None if obstacle is None else self._unmendable(facts, obstacle, None)

    def _with_all_drift(self, preview: Preview, desired: Desired, live: Object) -> Preview:
        """Adds the fields that cannot be set back. A mend leaves what was added."""
        if verdicts.writes_content(preview) or not preview.warnings:
            return preview
        whole = self._drivers.of(desired.entry.identity).complete(live)
        stuck = differences(whole, _as_declared(desired, whole, preview.stuck))
        return replace(preview, fields=[*preview.fields, *stuck])

    def _unmendable(self, facts: Facts, obstacle: str, preview: Preview | None) -> Decision:
        return verdicts.left_alone(facts, warning=f"was not mended. {obstacle}")


class CheckPlanner(MendPlanner):
    """Reports all drift, whether or not a mend would touch it."""

    def after_error(self, facts: Facts, error: Exception, *, may_come: bool) -> Decision | None:
        """Raises if a webhook is down, since nothing is then known of the object."""
        if isinstance(error, WebhookDownError):
            raise error
        return super().after_error(facts, error, may_come=may_come)

    def _with_all_drift(self, preview: Preview, desired: Desired, live: Object) -> Preview:
        preview = super()._with_all_drift(preview, desired, live)
        return DriftPlanner._with_all_drift(self, preview, desired, live)

    def _unmendable(self, facts: Facts, obstacle: str, preview: Preview | None) -> Decision:
        effect: Effect = "configured" if facts.live else "created"
        change = Change(identity=facts.identity, effect=effect, reason=obstacle, falls_short=True)
        change.fields = preview.fields if preview else []
        return Decision(entry=facts.declared, change=change)


def _is_only_implied(desired: Desired) -> bool:
    """True for the Namespace that a chart's `CreateNamespace` has made, and nobody declared."""
    chart = desired.leg.settings.chart
    return chart is not None and desired.entry.object == namespace_for(chart)


def _as_declared(desired: Desired, live: Object, stuck: set[fieldsets.Path]) -> Object:
    """What a deploy leaves by choice is drift only if a person set it or made the object."""
    find = comparison.differing if desired.is_remade else additions.changed_by_hand
    return fieldsets.overlaid(live, desired.body, stuck | find(desired.body, live))
