"""`--logger censusgrid`: a line per finished job, and for a failed one only the reason."""

import logging
import shutil
import sys
import time
from pathlib import Path

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from censusgrid.errors import NO_SPACE, NO_SPACE_CODES

_UNINFORMATIVE_WILDCARDS = {"all", "0"}
_NO_ROOM_FOR_A_LOG_BYTES = 2**16
# The failed job's own event follows these.
_EXIT_STATUS_ERRORS = {"CalledProcessError", "RuleException", "SpawnedJobError"}


class LogHandler(LogHandlerBase):
    writes_to_stream = True
    writes_to_file = False
    has_filter = True
    has_formatter = True
    needs_rulegraph = False

    def __post_init__(self) -> None:
        self._running: dict[int, tuple[str, float]] = {}
        self._finished = ""
        self._reasons: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        fields, message = vars(record), record.getMessage()
        event = fields.get("event")
        if event == LogEvent.JOB_INFO:
            label = _label(fields["rule_name"], fields["wildcards"])
            self._running[fields["jobid"]] = label, time.monotonic()
        elif event == LogEvent.JOB_FINISHED and fields["job_id"] in self._running:
            label, start = self._running.pop(fields["job_id"])
            self._finished = f"{label} ({time.monotonic() - start:.1f} s)"
        elif event == LogEvent.PROGRESS and self._finished:
            _say(f"{fields['done']:>3}/{fields['total']:<3} {self._finished}")
            self._finished = ""
        elif event == LogEvent.JOB_ERROR:
            self._explain(fields["rule_name"], fields["log"], fields["rule_msg"])
        elif (
            record.levelno < logging.ERROR
            or self._reasons
            or event == LogEvent.GROUP_ERROR
            or fields.get("exception") in _EXIT_STATUS_ERRORS
        ):
            return
        elif any(f"[Errno {code}]" in message for code in NO_SPACE_CODES):
            self._reasons.add(NO_SPACE)
            _say(NO_SPACE)
        else:
            _say(message)

    def _explain(self, rule: str, logs: list[str], verdict: str | None) -> None:
        """`verdict` is the executor's, such as why Slurm refused or ended the job."""
        files = [Path(log) for log in logs if Path(log).exists()]
        reason = "".join(file.read_text(encoding="utf-8") for file in files).strip()
        reason = reason or (verdict or "").strip()
        if not reason and (
            NO_SPACE in self._reasons or shutil.disk_usage(".").free < _NO_ROOM_FOR_A_LOG_BYTES
        ):
            reason = NO_SPACE
        reason = reason or "It ended without a word, as happens when memory or the disk runs out."
        if reason not in self._reasons:
            self._reasons.add(reason)
            _say(f"\nThe step '{rule}' failed.\n{reason}\n")


def _label(rule: str, wildcards: dict[str, str]) -> str:
    parts = [rule]
    for name, value in wildcards.items():
        if name in ("fold", "tile"):
            parts += [f"{name} {value}"] * (value != "all" and (name, value) != ("tile", "0"))
        elif value not in _UNINFORMATIVE_WILDCARDS:
            parts.append(f"{value} m" if name == "resolution" else value)
    return " ".join(parts)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
