"""The Render step turns a chart into the run's target. A release with no chart skips it.

It is inside the cluster's network, so that templates see what the cluster serves and holds. It also
reads Helm's own record of the release, which decides what even a Delete has to do. A plan of
a cluster's upgrade does all its work here, with or without a chart.
"""

from kubestep.features.charts.cluster import ChartDriver
from kubestep.features.charts.declare import fetch_in_vpc
from kubestep.features.charts.release_names import charts_of, in_the_stack
from kubestep.features.charts.render.request import RenderRequest
from kubestep.features.charts.rotation import with_rotated_values
from kubestep.features.charts.takeover import deleting
from kubestep.features.charts.target import Renderer
from kubestep.run.pointer import Pointer
from kubestep.run.spec import Leg
from kubestep.wiring.cluster_step import ClusterStep
from kubestep.wiring.step import step


@step("Render", ClusterStep, reads=lambda keys, _: [keys.render_request, keys.render])
def handler(this: ClusterStep) -> Pointer:
    """Stores the target, completes the run's spec, and goes on to Diff. It writes to no cluster."""
    run, driver = this.run, ChartDriver(this.driver_context)
    if run.spec.upgrade_to:
        return _check_upgrade(this, run.spec.upgrade_to)
    if run.leg.rotates_chart:
        leg = run.leg
        this.store.write(
            run.keys.rotated, with_rotated_values(this.store, run, this.records, driver)
        )
    elif run.leg.target is None:
        leg = _deleting(this, driver)
    else:
        request = this.store.read(run.keys.render_request, RenderRequest)
        if request.fetch:
            # Fetching may have taken most of this invocation's time.
            fetch_in_vpc(request, this.store, run, this.records.head)
            return run.pointer.then("Render")
        collaborators = this.store, run, this.records, this.others, driver, this.scrubber
        leg = Renderer(request, *collaborators).prepare()
    if leg != run.leg:
        legs = run.spec.legs | {"forward": leg}
        this.store.write(run.keys.spec, run.spec.model_copy(update={"legs": legs}))
    return run.pointer.then("Diff")


def _check_upgrade(this: ClusterStep, version: str) -> Pointer:
    # Slow to load, and no deploy needs it.
    from kubestep.features.upgrades.check import check_upgrade

    for finding in check_upgrade(version, this.store, this.records, this.driver_context):
        this.reporter.note(finding)
    return this.run.pointer.then("Finish")


def _deleting(this: ClusterStep, driver: ChartDriver) -> Leg:
    head, entries = this.records.head, this.records.base.entries
    claimants = {claim for entry in entries for claim in entry.ownership.claims}
    others = {*in_the_stack(this.store, head), *head.sharers, *claimants}
    return deleting(this.run, driver, charts_of(this.store, head, others), entries)
