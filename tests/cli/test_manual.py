"""What docs/cli.md shows is what the command prints."""

import re
import sys

from tests.cli.manual import PAGE, documented_keys
from tests.objects import annotated, config_map, deployment, secret, storage_class


def shop(namespace, *, image, password, volume):
    fast, same = storage_class(f"{namespace}-fast", type=volume), config_map("same")
    web = deployment("web", image=image)
    web["spec"]["template"]["spec"]["containers"][0]["name"] = "web"
    return [web, secret("db", password=password), fast, same, config_map("alike")]


def test_the_sample_plan_is_what_a_terminal_shows(
    kubestep, cluster, file_of, namespace, monkeypatch
):
    command, sample = re.search(r"\$ kubestep (plan shop/Web.*?)\n(.*?)```", PAGE, re.S).groups()
    kept = annotated(config_map("precious"), {"kubestep.io/delete": "keep"})
    old = shop(namespace, image="nginx:1.28", password="first", volume="gp2")
    new = shop(namespace, image="nginx:1.29", password="second", volume="gp3")
    path = file_of(*old, kept, config_map("old"))
    assert kubestep("apply", "shop/Web", "-f", path, "-n", namespace, "--no-wait", "-y").status == 0
    file_of(*new, config_map("new"), name="web.yaml")
    for name, value in {"COLUMNS": "80", "LINES": "40", "NO_COLOR": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    plan = kubestep(*command.split())

    shown = plan.out.replace(f"{namespace}-", "").replace(namespace, "shop")
    assert shown.replace(cluster, "prod") == sample


def test_the_json_has_the_keys_that_are_listed(kubestep, cluster, file_of, namespace):
    def printed(*arguments):
        return kubestep(*arguments, "--json").json

    change = printed("apply", "shop/Web", "-f", file_of(config_map("a", namespace)), "--yes")
    plan = printed("plan", "web", "-f", file_of(config_map("a", namespace, mode="b")))
    every, one, history = printed("status"), printed("status", "web"), printed("history", "web")
    [planned], [release] = plan["plans"], every["releases"]

    keys = {
        "A change": change.keys(),
        "`plan`": plan.keys(),
        "Each of `plans`": planned.keys() ^ change.keys(),
        "Each of `objects` and `restored`": change["objects"][0].keys(),
        "Each of `fields`": planned["objects"][0]["fields"][0].keys(),
        "`status`": every.keys(),
        "Each of `releases`": release.keys(),
        "`status RELEASE`": one.keys() ^ release.keys(),
        "Each of its `objects`": one["objects"][0].keys(),
        "`history`": history.keys(),
        "Each of `history`": history["history"][0].keys(),
        "`init`": printed("init", "app").keys(),
    }
    assert keys == {subject: documented_keys(subject) for subject in keys}
