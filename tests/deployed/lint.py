"""cfn-lint, in this process: it takes seconds to load."""


def lint(path, regions=("us-east-1",), ignore=()):
    from cfnlint.api import ManualArgs
    from cfnlint.api import lint as run_rules

    settings = ManualArgs(regions=list(regions), ignore_checks=list(ignore))
    return [f"{it.rule.id} {it.message}" for it in run_rules(path.read_text(), config=settings)]
