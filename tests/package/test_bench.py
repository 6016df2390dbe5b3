from kubestep_tools.bench import workloads
from kubestep_tools.bench.contenders import PEERS, Kubestep
from kubestep_tools.bench.measuring import measure
from kubestep_tools.bench.report import report


def test_benchmark_counts_what_each_contender_really_sent(sandbox):
    workload = workloads.config_maps(12)
    contenders = (Kubestep, PEERS["kubectl"], PEERS["floor"])
    results = {kind.title: [measure(sandbox, kind, workload)] for kind in contenders}

    writes = [[sample.writes for sample in rounds[0].values()] for rounds in results.values()]
    assert writes == [[12, 12, 1, 0], [12, 12, 12, 12], [12, 12, 12, 12]]
    text = report(workload.name, results, {})
    assert text.count("(1.00)") >= 4
    assert "| state transitions" in text and "MiB" in text
