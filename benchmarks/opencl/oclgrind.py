#!/usr/bin/env python3
"""Times Oclgrind on reduced problems, and prints its seconds for the full ones."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from ports import HERE, Problem, Row, read_table

MODES = [[], ["--data-races", "--uninitialized"]]


def workgroups(row: Row) -> int:
    return int(row["groups_x"]) * int(row["groups_y"])


def measure(warpscope: str, threads: int, row: Row, folder: Path) -> list[float]:
    """The seconds in each mode."""
    problem, oclgrind = Problem(warpscope, row, folder), ["oclgrind", "--num-threads", str(threads)]
    return [problem.time([*oclgrind, *flags, sys.executable]) for flags in MODES]


def main() -> None:
    reduced, full = read_table(HERE / "reduced.csv"), read_table(HERE.parent / "kernels.csv")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpscope", default="warpscope", help="the program to compare with")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--kernel", action="append", choices=reduced, help="only these")
    arguments = parser.parse_args()

    print("| kernel | share run | Oclgrind, s | with its checks, s |\n|---|--:|--:|--:|")
    scaled = []
    for name in arguments.kernel or full:
        row = reduced[name]
        scale = workgroups(full[name]) / workgroups(row) * int(row["loop_scale"])
        with tempfile.TemporaryDirectory() as folder:
            seconds = measure(arguments.warpscope, arguments.threads, row, Path(folder))
        plain, checked = (scale * each for each in seconds)
        print(f"| {name} | 1/{scale:.0f} | {plain:.1f} | {checked:.1f} |", flush=True)
        scaled.append((plain, checked))
    plain, checked = map(statistics.geometric_mean, zip(*scaled))
    print(f"| geometric mean | | {plain:.1f} | {checked:.1f} |")


if __name__ == "__main__":
    main()
