"""Run the real workflow in another process, and see which jobs it ran."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from ruamel.yaml import YAML

REPOSITORY = Path(__file__).parents[2]
_ENTRY = [sys.executable, "-c", "from censusgrid.cli import main; main()"]
_CHECKOUT = ["src", "scripts", "workflow", "config", "envs", "profiles", "Snakefile"]
_PACKAGING = ["pyproject.toml", "README.md", "LICENSE", ".gitignore"]


def write_config(folder, settings):
    path = folder / "study.yaml"
    writer = YAML(typ="safe", pure=True)
    writer.default_flow_style = False
    writer.dump(settings, path)
    return path


def copy_checkout(folder):
    """With its compiled files, which stay valid since times are kept."""
    folder.mkdir()
    for name in _CHECKOUT + _PACKAGING:
        copy = shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copy2
        copy(REPOSITORY / name, folder / name)
    return folder


def execute(command, cwd, library=REPOSITORY / "src", succeeds=True):
    """Returns all that it printed."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": str(library)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return done.stdout


def censusgrid_run(config, folder, *arguments, **options):
    return execute(
        [*_ENTRY, "run", "-c", config, "-d", folder, *arguments], config.parent, **options
    )


def stopped_run(config, folder, target, after, stop):
    """Signals the run and its jobs, as a terminal does, once it has printed `after`."""
    with subprocess.Popen(
        [*_ENTRY, "run", "-c", config, "-d", folder, target],
        env=os.environ | {"PYTHONPATH": str(REPOSITORY / "src")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # Tests that run in the background would pass on their deafness to Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if after in line)
        os.killpg(process.pid, stop)
        output = process.stderr.read()
    assert process.returncode != 0, output
    return output


def snakemake(checkout, *arguments):
    return execute([sys.executable, "-m", "snakemake", *arguments], checkout, checkout / "src")


def planned_jobs(dry_run):
    """Named like their logs, as in `covariate/lights-all`."""
    return set(re.findall(r"^ +log: logs/(.+)\.log$", dry_run, re.MULTILINE))


def rules_of(jobs):
    return {job.partition("/")[0] for job in jobs}


@contextmanager
def edited(path, addition=b"\n"):
    content, before = path.read_bytes(), path.stat()
    path.write_bytes(content + addition)
    try:
        yield
    finally:
        path.write_bytes(content)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def write_times(folder):
    return {
        path.relative_to(folder).as_posix(): path.stat().st_mtime_ns
        for path in folder.rglob("*")
        if path.is_file()
    }


def rewritten(folder, earlier_times):
    return {name for name, time in write_times(folder).items() if earlier_times.get(name) != time}
