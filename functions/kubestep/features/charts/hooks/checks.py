"""Finds what would stop a hook, before anything is written."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor

from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.hooks.placement import operation_on
from kubestep.features.plans.siblings import Siblings
from kubestep.model.errors import AccessError, KubestepError, RejectedError, TransientError
from kubestep.model.objects.identity import Identity
from kubestep.run.driver import PARALLEL_REQUESTS
from kubestep.run.hooks import Hook, hooks_due, refusal_of
from kubestep.run.spec import Leg


def check_hooks(
    hooks: list[Hook],
    declared: Collection[Identity],
    leg: Leg,
    driver: ChartDriver,
    siblings: Siblings,
) -> None:
    """Raises for the first hook that could not run. Diff judges who owns what is `declared` too."""
    if (operation := operation_on(leg)) == "rollback":
        return  # Going back, nothing stops.
    chart, settings = leg.chart_after, leg.settings
    assert chart is not None
    due = {it.identity: it for each in hooks_due(operation, hooks).values() for it in each}

    def check(hook: Hook) -> None:
        try:
            live = None if hook.identity in declared else driver.find(hook.object)
            if live and (refusal := refusal_of(hook, live, chart, settings.take_ownership)):
                raise KubestepError(refusal)
            if not settings.skip_validation:
                _validate(hook, driver, siblings)
        except KubestepError as error:
            raise error.at(f"Hook {hook.identity}") from None

    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        list(pool.map(check, due.values()))


def _validate(hook: Hook, driver: ChartDriver, siblings: Siblings) -> None:
    """What is missing may come with the release, and what a policy forbids may change."""
    try:
        driver.validate(hook.object)
    except RejectedError as error:
        if error.by == "schema" and not siblings.would_take(hook.object, error):
            raise
    except TransientError as error:
        if isinstance(error, AccessError):
            raise
