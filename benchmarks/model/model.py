#!/usr/bin/env python3
"""Holds `warpscope profile`'s predictions against a table of times measured on a real device."""

import argparse
import csv
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import suite

# A prediction includes all that an idle device takes to start a dispatch. The table's timestamps
# follow a barrier, and so leave out this much of it.
UNTIMED_MICROSECONDS = 2.0
# For each part: the most median error, the most of any kernel, and the most that a pick may lose.
LIMITS = {
    "fitted": (0.08, 0.55, 0.17),
    "validation": (0.15, 0.70, 0.07),
    "held-out": (0.12, 0.40, 0.07),
}

Times = dict[str, float]


@dataclass
class Result:
    kernel: suite.Kernel
    measured: Times
    predicted: Times

    def errors(self) -> list[float]:
        return [abs(self.predicted[size] / time - 1) for size, time in self.measured.items()]

    def error(self) -> float:
        return statistics.median(self.errors())

    def pick(self) -> str:
        return min(self.predicted, key=self.predicted.__getitem__)

    def loss(self) -> float:
        """How much slower the pick measured than the best size."""
        return self.measured[self.pick()] / min(self.measured.values()) - 1


def predict(kernel: suite.Kernel, arguments: argparse.Namespace) -> Times:
    command = [arguments.warpscope, "profile", "--device", arguments.device, "--search", "0"]
    report = kernel.run(
        command if arguments.auto_sample else [*command, "--sample", str(kernel.sample)]
    )
    seconds = [each["end_seconds"] - each["start_seconds"] for each in report["dispatches"]]
    times = [1e6 * time - UNTIMED_MICROSECONDS for time in seconds]
    for size, time, dispatch in zip(kernel.sizes, times, report["dispatches"], strict=True):
        bounds = ", ".join(
            f"{it['name']} {it['seconds'] * 1e6:.0f}" for it in dispatch["bounds"][:4]
        )
        if arguments.verbose:
            print(
                f"{kernel.name} {size}: {time:.1f} µs, {dispatch['registers']} registers; {bounds}",
                file=sys.stderr,
            )
    return dict(zip(kernel.sizes, times, strict=True))


def summarise(title: str, results: list[Result]) -> tuple[float, float, float]:
    """Prints a table, and gives the median error, the worst kernel's error and the worst loss."""
    print(f"\n| {title} | sizes | median error | largest | the model picks | its loss |")
    print("|---|--:|--:|--:|---|--:|")
    for result in results:
        cells = f"{result.error():.0%} | {max(result.errors()):.0%}"
        print(
            f"| {result.kernel.name} | {len(result.measured)} | {cells} | {result.pick()} | {result.loss():.1%} |"
        )
    errors = [error for result in results for error in result.errors()]
    median = statistics.median(errors)
    furthest, slowest = max(results, key=Result.error), max(results, key=Result.loss)
    print(f"\n{len(results)} kernels in {len(errors)} rows: the median error is {median:.1%}.")
    print(f"The worst kernel's is {furthest.error():.1%} ({furthest.kernel.name}).")
    print(f"The worst pick loses {slowest.loss():.1%} ({slowest.kernel.name}).")
    return median, furthest.error(), slowest.loss()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--warpscope", default="warpscope", help="the program to run")
    parser.add_argument("--device", default="h200", help="a model or a model file")
    parser.add_argument("--sources", type=Path, help="the folder with other people's shaders")
    parser.add_argument("--kernel", action="append", help="only this kernel")
    parser.add_argument("--only", choices=suite.PARTS, help="only these kernels")
    parser.add_argument("--auto-sample", action="store_true", help="sample as `profile` does")
    parser.add_argument("--verbose", action="store_true", help="show each prediction's bounds")
    arguments = parser.parse_args()
    measured: dict[str, Times] = defaultdict(dict)
    for row in csv.DictReader(arguments.table.read_text().splitlines()):
        measured[row["kernel"]][row["size"]] = float(row["microseconds"])
    parts: dict[str, list[Result]] = defaultdict(list)
    for kernel in suite.load(arguments.sources):
        part = kernel.part
        if (
            kernel.name in measured
            and kernel.name in (arguments.kernel or measured)
            and arguments.only in (None, part)
        ):
            parts[part].append(Result(kernel, measured[kernel.name], predict(kernel, arguments)))
    status = 0
    for part in filter(parts.__contains__, suite.PARTS):
        figures = summarise(part, parts[part])
        if any(figure > limit for figure, limit in zip(figures, LIMITS[part], strict=True)):
            print(f"That is past the limits of {LIMITS[part]}.")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
