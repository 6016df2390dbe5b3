"""The Tally step ends each batch of a drift round, and after the last publishes the metrics."""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine.harness.telemetry import logger, measure, observed
from kubestep.features.drift.round_state import Round
from kubestep.features.drift.tally import tally, without_the_mended
from kubestep.store.bucket import open_store


@observed("Tally")
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    """Returns the round's state, or after the last batch the execution's output."""
    state, store = Round.model_validate(event), open_store()
    state.totals = tally(store, state)
    if state.batch.last:
        return state.model_dump(mode="json")
    totals = without_the_mended(store, state.totals)
    counts = {name: count for name, count in totals.counts.items() if name != "releases"}
    measure({f"Releases{name.capitalize()}": count for name, count in counts.items()})
    logger.info("Round", extra=totals.model_dump(exclude={"counts"}))
    return totals.model_dump()
