import json

import pytest
from click.testing import CliRunner

from gpuransac.cli import main


def run(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


def records(text):
    return [json.loads(line, parse_constant=pytest.fail) for line in text.splitlines()]
