"""The workflow within another Snakefile, and Snakemake's own features on it."""

import logging
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from builders.geodata import box, read_band
from builders.runs import REPOSITORY, censusgrid_run, execute, write_config
from builders.studies import settings_of_units
from snakemake_interface_logger_plugins.common import LogEvent

from snakemake_logger_plugin_censusgrid import LogHandler

SNAKEFILE = """
from censusgrid import snakefile

rule all:
    input: "{prefix}results/study.json"

rule count:
    output: "counts.csv"
    shell: "printf 'unit,people\\\\nu0,{people}\\\\n' > {{output}}"

module grids:
    snakefile: snakefile()
    {lines}

use rule * from grids as grids_*
"""


def run_module(folder, lines, prefix="", people=8, **options):
    text = SNAKEFILE.format(lines="\n    ".join(lines), prefix=prefix, people=people)
    (folder / "Snakefile").write_text(text)
    return execute([sys.executable, "-m", "snakemake", "--cores", "1"], folder, **options)


def test_a_module_maps_its_config_from_a_file_that_its_caller_makes(tmp_path):
    settings = settings_of_units(tmp_path, [box(0, 0, 200, 200)])
    settings["census"]["levels"][0]["counts"]["path"] = "counts.csv"
    lines = [f"config: {settings!r}", 'prefix: "town"']
    run_module(tmp_path, lines, "town/")
    grid = read_band(tmp_path / "town/results/grids/areal/2020/100m.tif")
    np.testing.assert_allclose(grid, 2, rtol=1e-6)
    assert not (tmp_path / "results").exists()
    assert "Nothing to be done" in run_module(tmp_path, lines, "town/")

    write_config(tmp_path, settings)
    lines[0] = 'config: {"study": "study.yaml", "name": "renamed"}'
    output = run_module(tmp_path, lines, "town/")
    assert "renamed" in (tmp_path / "town/results/study.json").read_text()
    assert "write_grids" not in output

    # The counts still match their receipt when the run starts.
    (tmp_path / "counts.csv").touch()
    run_module(tmp_path, lines, "town/", people=12)
    grid = read_band(tmp_path / "town/results/grids/areal/2020/100m.tif")
    np.testing.assert_allclose(grid, 3, rtol=1e-6)


@pytest.mark.parametrize("lines", [[], ['config: {"seed": 1}']])
def test_a_module_without_a_study_never_maps_the_demo(tmp_path, lines):
    output = run_module(tmp_path, lines, succeeds=False)
    assert "needs a study" in output or "census: this key is required" in output
    assert not (tmp_path / "simulated_city").exists()


def test_snakemakes_own_report_is_written(tmp_path):
    config = write_config(tmp_path, settings_of_units(tmp_path, [box(0, 0, 200, 200)]))
    censusgrid_run(config, tmp_path, "grids")
    command = [sys.executable, "-m", "snakemake", "grids", "--configfile", config, "-d", tmp_path]
    execute([*command, "--report", tmp_path / "jobs.html"], REPOSITORY)
    assert "write_grids" in (tmp_path / "jobs.html").read_text()


def test_a_job_that_slurm_refuses_gets_slurms_reason(capsys):
    refusal = "SLURM sbatch failed. The error message was 'Invalid account'."
    event = {"event": LogEvent.JOB_ERROR, "rule_name": "fit", "rule_msg": refusal, "log": ["none"]}
    LogHandler(SimpleNamespace(), None).emit(logging.makeLogRecord(event))
    assert capsys.readouterr().err == f"\nThe step 'fit' failed.\n{refusal}\n\n"
