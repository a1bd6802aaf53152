"""Makes a fault happen at an exact moment of a run. Python loads this into each of its processes.

TRIPWIRES maps moments, as patterns of what `describe` gives, to faults. Each that happens is
written to the file TRIPWIRE_JOURNAL.
"""

import base64
import errno
import json
import os
import re
import resource
import signal
import sys
import time
from pathlib import Path

WIRES = json.loads(os.environ["TRIPWIRES"])
JOURNAL = Path(os.environ["TRIPWIRE_JOURNAL"])
PATIENCE_SECONDS = 300


def describe(event, arguments):
    if event == "import":
        return f"import {arguments[0]}"
    if event == "fcntl.flock":
        return "flock"
    if event == "os.rename":
        return f"rename {arguments[1]}"
    if event == "os.remove" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)):
        verb, path = "write" if event == "open" else "remove", str(arguments[0])
        if noted := re.search(r"\.snakemake/(metadata|incomplete)/([^/]+)$", path):
            return f"{verb} {noted[1]} of {base64.urlsafe_b64decode(noted[2]).decode()}"
        return f"{verb} {path}"
    return None


def note():
    """The journal is all that changes."""


def kill():
    os.killpg(os.getsid(0), signal.SIGKILL)


def interrupt():
    os.killpg(os.getsid(0), signal.SIGINT)
    time.sleep(PATIENCE_SECONDS)


def hold():
    for _ in range(20 * PATIENCE_SECONDS):
        if JOURNAL.with_suffix(".released").exists():
            return
        time.sleep(0.05)


def block():
    """As in a long call to GDAL, no signal handler gets its turn."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
    time.sleep(PATIENCE_SECONDS)


def orphan():
    os.kill(os.getsid(0), signal.SIGKILL)
    hold()


def fill_disk():
    # Under this limit Python would cache its bytecode cut short, for other tests to trip over.
    sys.dont_write_bytecode = True
    resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600))


def cap_memory():
    resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))


def refuse():
    raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))


def trip(event, arguments):
    moment = describe(event, arguments)
    for pattern, fault in WIRES.items() if moment else []:
        if re.fullmatch(pattern, moment):
            with JOURNAL.open("a") as journal:
                print(pattern, file=journal)
            globals()[fault]()


sys.addaudithook(trip)
