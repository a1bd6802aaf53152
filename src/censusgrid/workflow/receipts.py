"""What each step was made from, by content, so that no file's date decides what is up to date.

A step's receipt holds one digest of its recipe and of all the files that it read, and a checksum of
each file that it wrote. A step without a matching receipt runs again.
"""

import hashlib
import json
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from censusgrid import layout
from censusgrid.core.formats import files_behind
from censusgrid.steps.graph import Needs, Output, OwnFile, Step, files_in

_REMEMBERED_FROM_BYTES = 2**20
# Within one tick of a file system's clock, a second edit would leave the same times.
_CLOCK_TICK_SECONDS = 2


@dataclass(frozen=True)
class Work:
    """All that a job needs to know."""

    step: Step
    needs: Needs
    recipe: str
    outputs: list[str]
    folder: Path


@dataclass(frozen=True)
class Receipt:
    made_from: str
    outputs: dict[str, dict[str, str]]
    """For each, the checksum of its file, or of the files in its folder."""
    added: dict[str, str]
    """The checksums of files that Snakemake does not know of."""


class Receipts:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def of(self, step: Step) -> Receipt | None:
        try:
            return Receipt(**json.loads(self.path(step).read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            return None

    def write(self, work: Work, made_from: str, added: list[str]) -> None:
        """One that is cut short reads as none."""
        outputs = {path: self._contents(path) for path in work.outputs}
        checksums = {path: self.checksum(self.folder / path) for path in added}
        path = self.path(work.step)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(Receipt(made_from, outputs, checksums))), "ascii")

    def matches(self, work: Work) -> bool:
        """An output that is merely missing is made again only if something needs it."""
        receipt = self.of(work.step)
        if receipt is None or list(receipt.outputs) != work.outputs:
            return False
        kept = (files for path, files in receipt.outputs.items() if (self.folder / path).exists())
        return (
            receipt.made_from == self.made_from(work)
            and all(self.checksum(self.folder / p) == c for each in kept for p, c in each.items())
            # A figure that the user has touched up is no reason to draw it again.
            and all((self.folder / path).exists() for path in receipt.added)
        )

    def made_from(self, work: Work) -> str:
        files = files_in(work.needs)
        steps = {each.step for each in files if isinstance(each, Output)}
        made = {p: c for r in filter(None, map(self.of, steps)) for p, c in r.outputs.items()}
        contents = [
            [[file.name, self.checksum(file)] for file in files_behind(each.path)]
            if isinstance(each, OwnFile)
            else made.get(each.path)
            for each in files
        ]
        return hashlib.sha256(json.dumps([work.recipe, contents]).encode()).hexdigest()

    def checksum(self, path: Path) -> str:
        """Empty for a missing file. A large one is read again only once it may have changed."""
        if not path.is_file():
            return ""
        status = path.stat()
        # No program can set the time of the last change of status, and moving a folder keeps it.
        state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} "
        memo = self.folder / layout.RECEIPTS / "checksums" / str(status.st_ino)
        with suppress(OSError, ValueError):
            if (text := memo.read_text("ascii")).startswith(state) and text.endswith("\n"):
                return text.removeprefix(state).strip()
        settled = time.time() - status.st_ctime > _CLOCK_TICK_SECONDS
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if settled and status.st_size >= _REMEMBERED_FROM_BYTES:
            memo.parent.mkdir(parents=True, exist_ok=True)
            memo.write_text(f"{state}{checksum}\n", "ascii")
        return checksum

    def _contents(self, output: str) -> dict[str, str]:
        path = self.folder / output
        files = sorted(filter(Path.is_file, [path, *path.rglob("*")]))
        return {file.relative_to(self.folder).as_posix(): self.checksum(file) for file in files}

    def path(self, step: Step) -> Path:
        return self.folder / layout.RECEIPTS / f"{step.label(vars(step))}.json"
