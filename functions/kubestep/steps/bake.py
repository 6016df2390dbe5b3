"""The Bake step watches a deploy's CloudWatch alarms. A release with no alarms skips it.

It runs outside the VPC, which then needs no route to CloudWatch.
"""

from kubestep.features.gates.bake import bake
from kubestep.run.pointer import Pointer
from kubestep.wiring.step import Step, step


@step("Bake", Step)
def handler(this: Step) -> Pointer:
    """Looks at the alarms, and goes on to Verify once the bake is over."""
    return bake(this.store, this.run, this.reporter)
