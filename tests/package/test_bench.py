import threading
from dataclasses import astuple
from types import SimpleNamespace

from kubestep.inputs.manifest.limits import MAX_MANIFEST_BYTES, MAX_OBJECTS
from kubestep.inputs.properties.aws_cdk import KUBERNETES_RESOURCE
from kubestep_tools.sandbox.sandbox import Sandbox
from scripts.bench import charts, drift_round, largest, workloads
from scripts.bench.blueprint import deploys
from scripts.bench.blueprint.template import served_in
from scripts.bench.cold_deploys import CDK, KUBESTEP, WARM, Deploy
from scripts.bench.cold_loads import STEPS, Loading
from scripts.bench.contenders import PEERS, Helm, Kubestep
from scripts.bench.measurements import Sample, measure
from scripts.bench.profiles import (
    AWS,
    CLUSTER,
    FORMATS,
    HELM,
    KINDS,
    LOGIC,
    Invocation,
    Span,
    profile_of,
)
from scripts.bench.report import of_charts, of_cold, of_memory, of_rounds, of_workload


def test_benchmark_counts_what_each_contender_really_sent(sandbox):
    workload = workloads.config_maps(12)
    contenders = (Kubestep, PEERS["kubectl"], PEERS["floor"])
    results = {kind.title: [measure(sandbox, kind, workload)] for kind in contenders}

    writes = [[sample.writes for sample in rounds[0].values()] for rounds in results.values()]
    assert writes == [[12, 12, 1, 0], [12, 12, 12, 12], [12, 12, 12, 12]]
    text = of_workload(workload.name, results, {})
    assert text.count("(1.00)") >= 4
    assert "| state transitions" in text and "MiB" in text


def test_chart_is_installed_and_upgraded_by_each_contender(sandbox, unique):
    chart = charts.small_chart()
    ours = charts.measure_on_a_new_cluster(charts.KubestepChart, chart)
    helms = charts.measure_chart(sandbox, charts.HelmChart, chart, f"helms-{unique}")

    assert ours[charts.INSTALL].step_seconds["Hook"] > 0
    assert all(ours[charts.INSTALL].profile[kind] > 0 for kind in (HELM, AWS, FORMATS, LOGIC))
    assert all(sample.writes for sample in (*ours.values(), *helms.values()))


def test_charts_are_summed_up_by_the_geometric_mean_of_their_ratios():
    def sample(seconds):
        profile = dict.fromkeys(KINDS, seconds / 5)
        return Sample(seconds, 0, 0, step_seconds={"Diff": seconds / 2}, profile=profile)

    def rounds(install, upgrade):
        return [{charts.INSTALL: sample(install), charts.UPGRADE: sample(upgrade)}]

    text = of_charts(
        {
            "slow": {Kubestep.title: rounds(8, 1), Helm.title: rounds(2, 1)},
            "fast": {Kubestep.title: rounds(1, 1), Helm.title: rounds(1, 4)},
        }
    )

    mean, floor, no_diff = (
        line.split("|") for line in text.splitlines() if line.startswith("| **")
    )
    assert [cell.strip() for cell in mean[2:5]] == ["**2.00**", "", "**0.50**"]
    assert [cell.strip() for cell in floor[2:5]] == ["**1.60**", "", "**0.40**"]
    assert [cell.strip() for cell in no_diff[2:5]] == ["**1.00**", "", "**0.25**"]


def test_profile_counts_calls_that_overlap_once_and_all_of_the_functions_own_work():
    calls = [
        Span(AWS, 1, 3, 0.5),
        Span(AWS, 2, 4, 0.5),
        Span(FORMATS, 4, 6, 1),
        Span(HELM, 6, 8, 0),
    ]

    profile = profile_of([Invocation(1, 19, 5, calls)], seconds=20)

    assert profile == {CLUSTER: 9, HELM: 2, AWS: 3 + 2, FORMATS: 1, LOGIC: 3}


def test_largest_release_is_at_the_limits_and_is_really_restored(sandbox):
    assert 0.98 < len(largest.manifest(MAX_OBJECTS, "a")) / MAX_MANIFEST_BYTES <= 1

    peaks = largest.measure_restore(sandbox, count=3)

    assert peaks["Restore"][0] > 0 and peaks["Begin"][1] == 3008
    assert "| Deployed with" in of_memory(peaks)


def test_cold_report_gives_medians_as_ratios_of_boto3_and_of_aws_cdk():
    def rounds(seconds, cpu):
        return [Deploy(seconds * slower, dict.fromkeys(STEPS, cpu)) for slower in (1, 9, 1)]

    loads = [Loading([seconds] * 7, [0.2] * 7, [0.25] * 7) for seconds in (0.3, 0.1, 5)]
    taken = {
        (KUBESTEP, "Create"): rounds(3, 9),
        (KUBESTEP, "Update"): rounds(4, 0.4),
        (CDK, "Create"): rounds(2, 0),
        (CDK, "Update"): rounds(8, 0),
        (WARM, "Update"): rounds(1, 0.02),
    }

    lines = (line.strip("|").split("|") for line in of_cold(loads, taken).splitlines() if line)
    rows = {title.strip(): [cell.strip() for cell in cells[-2:]] for title, *cells in lines}

    assert rows["loading the handler"] == ["2.10", "1.50"]
    assert rows["loading, and an update of 5 objects"] == ["2.80", "2.00"]
    assert rows[KUBESTEP] == ["3.00 (1.50)", "4.00 (0.50)"]


def test_round_is_counted_with_the_executions_that_it_starts():
    with Sandbox() as sandbox:
        quiet, mending = drift_round.measure_rounds(sandbox, [2])

    assert (quiet.transitions, quiet.invocations) == (6, 3)
    # Two checks and a mend, each through Begin, Diff, Order and Finish at least.
    assert mending.transitions > quiet.transitions + 3 * 4 and min(astuple(mending)) > 0
    assert mending.dollars_a_month > quiet.dollars_a_month > 6 * 730 * 0.000025 / 2
    assert "2, 1 mended" in of_rounds([quiet, mending])


def test_blueprints_requests_wait_for_what_cloudformation_would_and_for_nothing_else():
    def manifest(*waits_for, text="[]"):
        given = {"Manifest": text, "ClusterName": {"Ref": "Cluster"}}
        return {"Type": KUBERNETES_RESOURCE, "Properties": given, "DependsOn": list(waits_for)}

    resources = served_in(
        {
            "Cluster": {"Type": "AWS::EKS::Cluster"},
            "First": manifest(),
            "Beside": manifest(),
            "Role": {"Type": "AWS::IAM::Role", "DependsOn": "First"},
            "Last": manifest(text={"Fn::Join": ["", [{"Fn::GetAtt": ["Role", "Arn"]}]]}),
        },
        {"ClusterName": "own"},
    )
    answered, has_overlapped = [], threading.Event()

    def serve(request_type, name, resource_type, given):
        assert given["ClusterName"] == "own"
        assert name != "Beside" or has_overlapped.wait(60)
        answered.append(name)
        if name == "Last":
            has_overlapped.set()

    deploys.send_all(SimpleNamespace(serve=serve), "Create", resources, {})

    assert answered == ["First", "Last", "Beside"]
