"""Writing jobs, and cutting one dispatch out of a captured one."""

import json
import math
import shutil
import struct
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Table = dict[str, Any]

# The SPIR-V instruction `OpCapability GroupNonUniform`, which every subgroup operation needs.
SUBGROUP_CAPABILITY = struct.pack("<II", 2 << 16 | 17, 61)


def inline(value: object) -> str:
    """As TOML on one line. Keys keep their order, since a step's first key is its command."""
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{json.dumps(k)} = {inline(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value)


def write_job(path: Path, job: Table) -> None:
    path.write_text("".join(f"{key} = {inline(value)}\n" for key, value in job.items()))


def run(command: list[Any]) -> None:
    """Ends the script if the command fails."""
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if ended.returncode:
        output = (ended.stdout + ended.stderr).decode(errors="replace")
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output[-3000:]}")


@dataclass
class CapturedDispatch:
    folder: Path
    job: Table
    index: int

    @property
    def step(self) -> Table:
        return dict(self.job["steps"][self.index])

    @property
    def shader(self) -> str:
        return str(self.step["dispatch"])

    @property
    def workgroups(self) -> int:
        return int(math.prod(self.step.get("groups", [])))

    def buffers(self) -> list[str]:
        targets = [*self.step["bind"].values(), self.step.get("indirect", {})]
        flat = (one for each in targets for one in (each if isinstance(each, list) else [each]))
        return sorted({target["buffer"] for target in flat if "buffer" in target})

    def cut_out(self, warpscope: Path, into: Path) -> None:
        """Writes a job of this dispatch alone. Running the steps before it gives its memory."""
        into.mkdir(parents=True)
        files = {name: f"{name}.bin" for name in self.buffers()}
        saves = [{"read": name, "save": str(into / file)} for name, file in files.items()]
        before = self.folder / "before.toml"
        write_job(before, self.job | {"steps": self.job["steps"][: self.index] + saves})
        run([warpscope, "run", before])

        shader, step = self.job["shaders"][self.shader], self.step
        shutil.copy(self.folder / shader["path"], into)
        if SUBGROUP_CAPABILITY not in (into / shader["path"]).read_bytes():
            del step["subgroup_size"]
        job = {
            "api": self.job["api"],
            "shaders": {self.shader: shader},
            "buffers": {name: {"file": file} for name, file in files.items()},
            "samplers": self.job.get("samplers", {}),
            "steps": [step],
        }
        write_job(into / "job.toml", job)


def captured_dispatches(captures: Path) -> Iterator[CapturedDispatch]:
    """In the order that the program made them."""
    for path in sorted(captures.glob("*/job.toml")):
        job = tomllib.loads(path.read_text())
        for index, step in enumerate(job["steps"]):
            if "dispatch" in step:
                yield CapturedDispatch(path.parent, job, index)
