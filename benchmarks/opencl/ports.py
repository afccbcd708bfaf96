"""Runs the OpenCL ports of the twelve kernels, and holds their results to the GLSL originals'."""

import csv
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

HERE = Path(__file__).resolve().parent
TOLERANCE = 1e-3
VALUES_PER_DIFFERENCE = 500

Row = dict[str, str]


def read_table(path: Path) -> dict[str, Row]:
    return {row["kernel"]: row for row in csv.DictReader(path.read_text().splitlines())}


class Problem:
    """One kernel at one size, with its inputs in a folder."""

    def __init__(self, warpscope: str, row: Row, folder: Path) -> None:
        self.row, self.folder = row, folder
        elements, random = int(row["elements"]), np.random.default_rng(1)
        for name in ("0.bin", "1.bin"):
            random.random(elements, np.float32).tofile(folder / name)
        (folder / "2.bin").write_bytes(bytes(4 * elements))

        shader = HERE.parent / f"{row['kernel']}.comp"
        command = [warpscope, "run", str(shader), f"-DN={row['n']}"]
        command += [f"--groups={row['groups_x']},{row['groups_y']}", f"--save=2={folder}/glsl.bin"]
        bound = (n for n in range(3) if f"binding = {n}" in shader.read_text())
        command += [f"--buffer={n}={folder}/{n}.bin" for n in bound]
        subprocess.run(command, stdout=subprocess.PIPE, check=True)

    def read(self, name: str) -> NDArray[np.float64]:
        kind = "u4" if self.row["kernel"] == "histogram" else "f4"
        return np.fromfile(self.folder / name, kind).astype(np.float64)

    def time(
        self, python: list[str], flags: Sequence[str] = (), variables: Mapping[str, str] = {}
    ) -> float:
        """The port's seconds. It ends the program if the result is wrong or the runtime objects."""
        name, shape = self.row["kernel"], ("n", "size_x", "size_y", "groups_x", "groups_y")
        command = [*python, str(HERE / "host.py"), name, *(self.row[key] for key in shape), *flags]
        environment = {**os.environ, **variables}
        ended = subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, check=False
        )
        if ended.returncode or ended.stderr:
            sys.exit(f"{name}: exit code {ended.returncode}\n{ended.stderr[:2000]}")
        got, expected = self.read("result.bin"), self.read("glsl.bin")
        allowed = TOLERANCE * np.maximum(abs(expected), abs(expected).mean())
        wrong = np.count_nonzero(~(abs(got - expected) <= allowed))
        if wrong > np.count_nonzero(expected) / VALUES_PER_DIFFERENCE:
            sys.exit(f"{name}: {wrong} values differ from warpscope's")
        return float(ended.stdout)
