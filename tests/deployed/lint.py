"""cfn-lint, in this process, and loaded only on use: that takes seconds."""


def lint(path, regions=("us-east-1",), ignore=()):
    from cfnlint.api import ManualArgs
    from cfnlint.api import lint as run_rules

    settings = ManualArgs(regions=list(regions), ignore_checks=list(ignore))
    return [f"{it.rule.id} {it.message}" for it in run_rules(path.read_text(), config=settings)]


def read_template(path):
    from cfnlint.decode import cfn_yaml

    return cfn_yaml.load(str(path))
