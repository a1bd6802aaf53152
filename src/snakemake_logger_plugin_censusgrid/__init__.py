"""`--logger censusgrid`: a line per finished job, and for a failed one only the reason."""

import logging
import re
import shutil
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent
from snakemake_interface_logger_plugins.settings import LogHandlerSettingsBase

from censusgrid.errors import NO_SPACE, NO_SPACE_CODES
from censusgrid.workflow.closing import show_summary
from censusgrid.layout import TARGETS

_UNINFORMATIVE_WILDCARDS = {"all", "0"}
_NO_ROOM_FOR_A_LOG_BYTES = 2**16


@dataclass
class LogHandlerSettings(LogHandlerSettingsBase):
    summary: bool = field(
        default=False, metadata={"help": "Repeat the summary if there is nothing to do."}
    )


class LogHandler(LogHandlerBase):
    settings: LogHandlerSettings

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
            self._explain(fields["rule_name"], fields["log"])
        elif event == LogEvent.GROUP_ERROR:
            for job in fields["job_error_info"]:
                self._explain(job["name"], job["log"])
        elif message.startswith("Nothing to be done"):
            _say("Everything is up to date.")
            if self.settings.summary:
                show_summary()
        elif unknown := re.search(r"No rule to produce (.+) \(if you use", message):
            _say(f"There is no target '{unknown[1]}'. The targets are {', '.join(TARGETS)}.")
        elif record.levelno < logging.ERROR or self._reasons or _is_exit_status(message):
            return
        elif any(f"[Errno {code}]" in message for code in NO_SPACE_CODES):
            self._reasons.add(NO_SPACE)
            _say(NO_SPACE)
        else:
            _say(message)

    def _explain(self, rule: str, logs: list[str]) -> None:
        files = [Path(log) for log in logs if Path(log).exists()]
        reason = "".join(file.read_text(encoding="utf-8") for file in files).strip()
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


def _is_exit_status(message: str) -> bool:
    return "CalledProcessError" in message


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
