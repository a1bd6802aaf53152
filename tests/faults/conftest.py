import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from builders.runs import REPOSITORY

TRIPWIRE = Path(__file__).with_name("tripwire")


class Run:
    """A run in a session of its own, in which `wires` make faults happen."""

    def __init__(self, config, folder, arguments, wires, journal, plain):
        command = ["-c", "from censusgrid.cli import main; main()", "run"]
        command = ["-m", "snakemake", "-s", REPOSITORY / "Snakefile"] if plain else command
        command += [*arguments, "--configfile", config, "-d", folder, "--cores", "1"]
        self.journal = journal
        journal.touch()
        self.process = subprocess.Popen(
            [sys.executable, *command],
            cwd=journal.parent,
            env=os.environ
            | {"PYTHONPATH": os.pathsep.join(map(str, [REPOSITORY / "src", TRIPWIRE]))}
            | {"TRIPWIRES": json.dumps(wires), "TRIPWIRE_JOURNAL": str(journal)}
            | {"XDG_CACHE_HOME": str(journal.parent / "cache")},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def tripped(self):
        return self.journal.read_text().splitlines()

    def until_tripped(self, moment):
        while self.process.poll() is None and moment not in self.tripped():
            time.sleep(0.05)
        assert moment in self.tripped(), self.output(0)
        return self

    def release(self):
        self.journal.with_suffix(".released").touch()
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        return self

    def output(self, status=0):
        """Once the run and all of its jobs have ended."""
        output = self.process.communicate(timeout=250)[0]
        assert self.process.returncode == status, output
        return output


@pytest.fixture
def start(tmp_path):
    runs = []

    def start(config, folder, *arguments, wires=None, plain=False):
        journal = tmp_path / f"journal-{len(runs)}"
        runs.append(Run(config, folder, arguments, wires or {}, journal, plain))
        return runs[-1]

    yield start
    for run in runs:
        if not run.process.stdout.closed:
            run.kill().process.communicate()
