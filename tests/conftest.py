import json
import os

# Tests run in parallel processes, which threaded linear algebra would only slow down.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest

from saddlescope.cli.main import main


@pytest.fixture
def cli(capsys):
    """Run the command in this process: its exit status, output and error text."""

    def call(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def ask(cli):
    """Run the command with --json, and read its output as strict JSON."""

    def reject(constant):
        raise AssertionError(f"{constant} is not JSON")

    def call(*arguments):
        status, output, error = cli(*arguments, "--json")
        assert status == 0, error
        return json.loads(output, parse_constant=reject)

    return call
