#!/usr/bin/env python3
"""Holds `warpscope profile`'s predictions against a table of times measured on an H200."""

import argparse
import csv
import json
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass
class Result:
    kernel: str
    elements: int
    defines: str
    invocations: int
    measured: float
    predicted: float
    wall_seconds: float
    details: str

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1


def predict(row: dict[str, str], warpscope: str, device: str) -> Result:
    paths = [folder / f"{row['kernel']}.comp" for folder in (HERE / "held-out", HERE)]
    path = next(path for path in paths if path.exists())
    command = [warpscope, "profile", str(path), "--device", device, "--format", "json"]
    command += ["--groups", f"{row['groups_x']},{row['groups_y']}"]
    command += ["--default-bytes", str(4 * int(row["elements"]))]
    command += [f"-D{define}" for define in row["defines"].split()]
    command += [f"--buffer={n}=random" for n in (0, 1) if f"binding = {n}" in path.read_text()]
    start = time.perf_counter()
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    wall_seconds = time.perf_counter() - start
    dispatch = report["dispatches"][0]
    bounds = ", ".join(f"{b['name']} {b['seconds'] * 1e6:.0f}" for b in dispatch["bounds"][:4])
    return Result(
        kernel=row["kernel"],
        elements=int(row["elements"]),
        defines=row["defines"],
        invocations=dispatch["invocations"],
        measured=float(row["microseconds"]),
        predicted=report["predicted_seconds"] * 1e6,
        wall_seconds=wall_seconds,
        details=f"{dispatch['registers']} registers for {row['registers']}; {bounds}",
    )


def summarise(results: list[Result]) -> float:
    """Prints a row for each problem, and gives the most time that a pick loses."""
    print("| kernel | elements | sizes | median error | the model picks | its loss | 256 loses |")
    print("|---|--:|--:|--:|---|--:|--:|")
    losses = []
    for kernel, elements in sorted({(result.kernel, result.elements) for result in results}):
        rows = [row for row in results if (row.kernel, row.elements) == (kernel, elements)]
        best = min(row.measured for row in rows)
        pick = min(rows, key=lambda row: row.predicted)
        losses.append(pick.measured / best - 1)
        # Of several shapes with 256 invocations, the first is the squarest.
        usual = next((row for row in rows if row.invocations == 256), None)
        error = statistics.median(abs(row.error) for row in rows)
        size = " ".join(word for word in pick.defines.split() if not word.startswith("N="))
        choice = f"`{size}` | {losses[-1]:.0%}" if len(rows) > 1 else "- | -"
        usual_loss = f"{usual.measured / best - 1:.0%}" if usual and len(rows) > 1 else "-"
        print(f"| {kernel} | {elements} | {len(rows)} | {error:.0%} | {choice} | {usual_loss} |")
    return max(losses)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--warpscope", default="warpscope", help="the program to run")
    parser.add_argument("--device", default="h200", help="a model or a model file")
    parser.add_argument("--kernel", action="append", help="only this kernel")
    parser.add_argument("--most-error", type=float, default=0.25, help="of the median")
    parser.add_argument("--most-loss", type=float, default=0.10, help="of any pick")
    arguments = parser.parse_args()
    results = []
    for row in csv.DictReader(arguments.table.read_text().splitlines()):
        if not arguments.kernel or row["kernel"] in arguments.kernel:
            result = predict(row, arguments.warpscope, arguments.device)
            results.append(result)
            times = f"{result.measured:8.1f} µs {result.predicted:8.1f} µs {result.error:+5.0%}"
            print(
                f"{result.kernel:10} {result.defines:20} {times}  {result.details}", file=sys.stderr
            )
    loss = summarise(results)
    errors = sorted(abs(result.error) for result in results)
    median, slowest = statistics.median(errors), max(results, key=lambda row: row.wall_seconds)
    print(f"\n{len(errors)} rows: median error {median:.0%}, worst {errors[-1]:.0%}.")
    print(f"The slowest prediction took {slowest.wall_seconds:.1f} s ({slowest.kernel}).")
    return int(median > arguments.most_error or loss > arguments.most_loss)


if __name__ == "__main__":
    sys.exit(main())
