"""The Adopt step finds out what a resource of aws-cdk's has in the cluster. Other types skip it.

aws-cdk's own handler may have served the resource's last request, so the release's record may be
missing or stale. Begin commits what is found here, and then reads the request as usual.
"""

from kubestep.features.aws_cdk.adopter import Adopter
from kubestep.features.aws_cdk.handover import AdoptionRequest, adopted_key, request_key
from kubestep.features.charts.cluster import ChartDriver
from kubestep.run.pointer import Pointer
from kubestep.wiring.cluster_step import ClusterStep
from kubestep.wiring.step import step


@step("Adopt", ClusterStep)
def handler(this: ClusterStep) -> Pointer:
    """Stores what the resource has, and goes back to Begin. It writes only claims."""
    run = this.run
    asked = this.store.read(request_key(run.keys), AdoptionRequest)
    adopter = Adopter(asked, run.release, this.records, this.drivers)
    if asked.helm_release:
        adopted = adopter.of_chart(ChartDriver(this.driver_context))
    else:
        adopted = adopter.of_objects()
    this.store.write(adopted_key(run.keys), adopted)
    return run.pointer.then("Begin", deadline=0)
