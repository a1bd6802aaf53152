"""Slips on the command line."""

import pytest

from censusgrid.cli import main
from censusgrid.publish.contents import Contents


@pytest.fixture(autouse=True)
def launched(tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("censusgrid.launch.launch", lambda *arguments: calls.append(arguments))
    return calls


def results_of(name, folder):
    (folder / "results").mkdir()
    Contents(name, {}, ["blend"], [2020], [100], {}, {}).save(folder / "results/study.json")


def test_the_demo_does_not_replace_a_study_after_a_forgotten_config(tmp_path, launched):
    results_of("town", tmp_path)
    with pytest.raises(SystemExit, match=r"results of 'town'\. Name its config with -c"):
        main(["run", "exports"])
    assert not launched
    main(["run", "-c", "town.yaml", "exports"])
    assert len(launched) == 1


def test_the_demo_says_what_it_is_and_runs_again_in_its_own_folder(tmp_path, launched, capsys):
    results_of("simulated_city", tmp_path)
    main(["run"])
    assert len(launched) == 1
    assert "simulated city" in capsys.readouterr().err


def test_a_config_without_its_flag_gets_the_right_command():
    with pytest.raises(SystemExit, match=r"censusgrid run -c town\.yaml"):
        main(["run", "town.yaml"])
