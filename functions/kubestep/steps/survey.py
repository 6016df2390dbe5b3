"""The Survey step looks at a drift round's batch, from inside the cluster's network.

Most releases are as their last check found them, and need no execution. It writes nothing.
"""

from typing import Any

from aws_lambda_powertools.utilities.typing import LambdaContext

from kubestep.engine.harness.run import Run
from kubestep.engine.harness.telemetry import logger, observed
from kubestep.features.drift.round_state import Batch
from kubestep.features.drift.survey import Checker, survey
from kubestep.store.bucket import open_store
from kubestep.wiring.cluster_step import ClusterStep


@observed("Survey")
def handler(event: dict[str, Any], _: LambdaContext) -> dict[str, Any]:
    """Returns the findings."""
    findings = survey(open_store(), Batch.model_validate(event), _wire)
    due = ["/".join(each.key) for each in findings.due]
    logger.info("Surveyed", confirmed=len(findings.confirmed), errors=len(findings.errors), due=due)
    return findings.model_dump(mode="json")


def _wire(run: Run) -> Checker:
    this = ClusterStep(open_store(), run)
    # A check runs no hook.
    return Checker(this.decider(written_first=list), this.drivers, this.reporter)
