"""Importing the CDK starts Node.js, so these tests get it from a fixture that installs Node.js."""

import importlib

import pytest

from tests.deployed import toolchain

# The CDK's own linter only warns, and is slow to load. The tests run cfn-lint instead.
CDK_SETTINGS = {"CDK_VALIDATION": "false"}


@pytest.fixture(scope="session")
def cdk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JSII_NODE", str(toolchain.node_bin() / "node"))
        for name, value in CDK_SETTINGS.items():
            patch.setenv(name, value)
        return importlib.import_module("aws_cdk")


@pytest.fixture(scope="session")
def kubestep(cdk):
    return importlib.import_module("kubestep_cdk")
