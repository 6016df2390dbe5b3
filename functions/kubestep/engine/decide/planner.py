"""Takes one object from its facts to a decision, by asking its driver and then the rules.

Diff asks first, and later steps ask again after a conflict. The planner makes dry runs and reads,
and writes nothing to the cluster or the store.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from kubestep.engine.decide.observer import Observer
from kubestep.engine.drivers import Drivers
from kubestep.engine.harness.scrubber import Scrubber
from kubestep.model.errors import MissingError, RejectedError, WebhookDownError
from kubestep.model.objects.annotations import delete_mode
from kubestep.model.objects.identity import Identity, Object
from kubestep.model.objects.ownership import is_terminating
from kubestep.model.readiness import with_kind_rules
from kubestep.ownership import claims, co_owners, decisions, disposal
from kubestep.ownership.disposal import Disposal
from kubestep.ownership.facts import Facts
from kubestep.run.desired import Desired, Preview
from kubestep.run.plan import Change, Decision
from kubestep.store.record import Entry

Siblings = Mapping[Identity, Entry]
"""Everything that the leg's target declares."""


class Planner:
    """Previews and decides, for one object at a time."""

    def __init__(
        self, observer: Observer, drivers: Drivers, scrubber: Scrubber, *, explains: bool
    ) -> None:
        """If it `explains`, previews list the fields that change, for a person to read."""
        self._observer, self._drivers, self._scrubber = observer, drivers, scrubber
        self._explains = explains

    def decide(self, facts: Facts, siblings: Siblings, *, validate: bool = True) -> Decision:
        """Returns the decision about a declared object, from facts that will do for a claim."""
        entry = claims.claim(facts)
        preview = self._preview(decisions.desired(facts, entry, siblings, validate=validate), facts)
        if preview.effect != "replaced":
            return decisions.decide(facts, entry, preview)
        facts, theirs = self._observer.for_replacing(facts), None
        version = co_owners.version_of_the_others(facts, entry, entry.ownership)
        if version and facts.leg.rights.undoes:
            with suppress(RejectedError):
                desired = decisions.desired_in_place_of(facts, version, siblings)
                theirs = version.entry, self._preview(desired, facts)
        return decisions.decide(facts, entry, preview, theirs)

    def after_error(self, facts: Facts, error: Exception, *, may_come: bool) -> Decision | None:
        """Returns the decision that a failed preview leads to, or None to defer or fail as usual.

        `may_come` says that the release itself supplies whatever the object was found to lack.
        """
        return None

    def warnings_for(self, facts: Facts) -> list[str]:
        """Returns what to say of a declared object, whether or not it could be previewed."""
        return []

    def hand_back(self, facts: Facts, siblings: Siblings) -> Change | None:
        """Returns what has to be written before the release may let go, if anything."""
        if (owed := co_owners.version_owed(facts)) is None:
            return None
        try:
            preview = self._preview(decisions.desired_in_place_of(facts, owed, siblings), facts)
        except (RejectedError, MissingError, WebhookDownError) as error:
            if facts.live is None:
                raise
            return co_owners.refused(facts, str(error))
        whole = self._observer.whole(facts) if preview.effect == "replaced" else facts
        return co_owners.hand_back(whole, owed.entry, preview)

    def disposal(
        self, facts: Facts, live: Object, siblings: Siblings, leaving: set[Identity] | None
    ) -> Disposal:
        """Returns how the release lets go. Without `leaving`, what the object holds is not read."""
        driver, chosen = self._drivers.of(facts.identity), disposal.disposal_of(facts, live)

        def outlives_force(content: Object) -> bool:
            is_wanted = delete_mode(content) == "keep" or Identity.of(content) in siblings
            return is_wanted or self._observer.is_claimed_by_another(content)

        if chosen.kind == "delete":
            chosen = Disposal("delete", driver.deletion_note(disposal.version_in_force(facts)))
            if leaving is not None and not is_terminating(live):
                is_forced = "force" in (delete_mode(facts.declared.object), delete_mode(live))
                if reason := driver.objection(live, leaving, outlives_force if is_forced else None):
                    chosen = Disposal("keep", reason)
        return disposal.as_reported(facts, live, chosen)

    def _preview(self, desired: Desired, facts: Facts) -> Preview:
        driver = self._drivers.of(facts.identity)
        if facts.live:
            self._scrubber.conceal_secret_fields(facts.live)
        preview = self._ask_driver(replace(desired, explain=self._explains), facts)
        if preview.fields:
            self._scrubber.conceal_former_secrets()
        ruled = with_kind_rules(desired.entry.object, desired.leg.settings.readiness)
        check = driver.check_for(ruled) if preview.verify else None
        if check is None:
            return preview
        check.is_new = facts.live is None
        return replace(preview, check=check)

    def _ask_driver(self, desired: Desired, facts: Facts) -> Preview:
        return self._drivers.of(facts.identity).preview(desired, facts.live)
