"""Slips on the command line."""

from contextlib import nullcontext

import pytest

from censusgrid.cli import main
from censusgrid.errors import InputError
from censusgrid.io.contents import Contents
from censusgrid.workflow.invocation import Invocation
from censusgrid.workflow.study import study_of


@pytest.fixture(autouse=True)
def launched(tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "censusgrid.commands.run.launch", lambda *arguments: calls.append(arguments)
    )
    return calls


@pytest.mark.parametrize(("name", "refused"), [("town", True), ("simulated_city", False)])
def test_the_demo_does_not_replace_a_study_after_a_forgotten_config(name, refused):
    Contents(name, {}, ["blend"], [2020], [100], {}, {}).save("results/study.json")
    with pytest.raises(InputError, match="results of 'town'") if refused else nullcontext():
        assert study_of(Invocation([], {})).simulated


def test_the_demo_says_what_it_is(launched, capsys):
    main(["run"])
    assert len(launched) == 1
    assert "simulated city" in capsys.readouterr().err


def test_a_config_without_its_flag_gets_the_right_command():
    with pytest.raises(SystemExit, match=r"censusgrid run -c town\.yaml"):
        main(["run", "town.yaml"])
