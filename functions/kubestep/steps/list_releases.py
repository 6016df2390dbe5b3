"""The ListReleases step begins each batch of a drift round.

It names the releases, describes their clusters, and sees whether their secrets have been rotated.
"""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine.harness.telemetry import logger, observed
from kubestep.features.drift.listing import next_batch
from kubestep.features.drift.round_state import Round, Totals
from kubestep.store.bucket import open_store


@observed("ListReleases")
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    """Returns the round's state, with its next batch."""
    execution, given = event["execution"], event["state"]
    # The first state is whatever the round was started with.
    is_under_way = isinstance(given, dict) and given.get("execution") == execution
    earlier = Round.model_validate(given) if is_under_way else None
    after, totals = (earlier.batch.last, earlier.totals) if earlier else (None, Totals())
    state = Round(execution=execution, batch=next_batch(open_store(), after), totals=totals)
    logger.info("Batch", releases=len(state.batch.releases))
    return state.model_dump(mode="json")
