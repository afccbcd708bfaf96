#!/usr/bin/env python3
"""Holds the estimate of registers to the counts of real compilers, or records those counts."""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
COUNTS = HERE / "counts.csv"
Row = dict[str, str]
Json = dict[str, Any]


@dataclass
class Result:
    estimated: int
    real: int
    is_right: bool
    # The counts of registers that would have given the real occupancy.
    right_guesses: set[int]


def read(path: Path) -> list[Row]:
    return list(csv.DictReader(path.read_text().splitlines()))


def round_up(amount: int, granule: int) -> int:
    return -(-amount // granule) * granule


def resident(model: Json, invocations: int, registers: int, shared: int, scalars: int = 0) -> int:
    """The workgroups on a multiprocessor, on the graphics queue."""
    unit = model["multiprocessor"]
    subgroups = -(-invocations // unit["subgroup_size"])

    def room(count: int, each: int) -> int:
        return int(count // unit["partitions"] // each * unit["partitions"] // subgroups)

    each = round_up(registers, unit["register_granule"]) * unit["subgroup_size"]
    limits = [unit["max_subgroups"] // subgroups, room(unit["registers"], each)]
    if subgroups > 1 or not unit["workgroups_are_barriers"]:
        limits.append(unit["max_workgroups"])
    if scalars and (file := unit.get("scalar_registers")):
        limits.append(room(file["count"], round_up(scalars, file["granule"])))
    memory = model.get("queues", {}).get("graphics", unit["shared"])
    if taken := round_up(shared + memory["reserved"], memory["granule"]):
        limits.append(memory["bytes"] // taken)
    return int(min(limits))


class Runner:
    def __init__(self, warpscope: str, sources: Path | None) -> None:
        self.warpscope, self.sources = warpscope, sources

    def ask(self, *arguments: str) -> Json:
        command = [self.warpscope, *arguments, "--format", "json"]
        answer: Json = json.loads(subprocess.check_output(command))
        return answer

    def compile_all(self, *flags: str) -> Iterator[tuple[Row, Json]]:
        """Each shader whose source is at hand, with what `occupancy` says of it."""
        for shader in read(HERE / "shaders.csv"):
            if not shader["repository"]:
                root = HERE.parent.parent
            elif self.sources:
                root = self.sources / shader["commit"] / shader["repository"].split("/")[1]
            else:
                continue
            entry = ["--entry", shader["entry"]] if shader["entry"] else []
            answer = self.ask("occupancy", str(root / shader["path"]), *entry, *flags)
            yield shader, answer["shaders"][0]


def record(runner: Runner, device: str, on_gpu: bool) -> None:
    rows = {(row["device"], int(row["id"])): row for row in read(COUNTS)}
    for shader, answer in runner.compile_all("--device", device, *["--gpu"] * on_gpu):
        if not (reported := answer["statistics"]):
            sys.exit(f"no driver compiled {shader['path']} for {device}")
        rows[device, int(shader["id"])] = {
            "device": device,
            "id": shader["id"],
            "invocations": answer["invocations"],
            "shared_bytes": reported.get("LDS size", reported.get("Shared Memory Size")),
            "registers": answer["registers"],
            "scalar_registers": reported.get("SGPRs", ""),
            "subgroups_per_simd": reported.get("Subgroups per SIMD", ""),
        }
    with COUNTS.open("w") as file:
        writer = csv.DictWriter(file, list(next(iter(rows.values()))), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for _, row in sorted(rows.items()))


def judge(model: Json, answer: Json, real: Row) -> Result:
    invocations, registers = int(real["invocations"]), int(real["registers"])
    scalars = int(real["scalar_registers"] or 0)
    truth = resident(model, invocations, registers, int(real["shared_bytes"]), scalars)
    guesses = range(1, model["multiprocessor"]["max_registers"] + 1)
    right = {n for n in guesses if resident(model, invocations, n, answer["shared_bytes"]) == truth}
    return Result(answer["registers"], registers, answer["resident_workgroups"] == truth, right)


def score(runner: Runner, device: str) -> float:
    """Prints a row for each set of shaders, and gives the share of all that was right."""
    model = runner.ask("devices", device)["devices"][0]
    counts = {row["id"]: row for row in read(COUNTS) if row["device"] == device}
    sets: dict[str, list[Result]] = {}
    for shader, answer in runner.compile_all("--device", device, "--registers", "estimate"):
        sets.setdefault(shader["set"], []).append(judge(model, answer, counts[shader["id"]]))
    for name, results in sets.items():
        right = sum(result.is_right for result in results)
        hits, guess = max((sum(n in it.right_guesses for it in results), n) for n in range(1, 257))
        error = statistics.median(abs(it.estimated / it.real - 1) for it in results)
        print(
            f"| `{device}` | {name} | {len(results)} | {right} ({right / len(results):.0%}) "
            f"| {hits / len(results):.0%}, at {guess} | {error:.0%} |",
            flush=True,
        )
    return statistics.mean(it.is_right for results in sets.values() for it in results)


def main() -> int:
    devices = sorted({row["device"] for row in read(COUNTS)})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpscope", default="warpscope", help="the program to run")
    parser.add_argument(
        "--sources",
        type=Path,
        help="holds other people's shaders as COMMIT/REPOSITORY/PATH; without it they are left out",
    )
    parser.add_argument("--device", action="append", choices=devices, help="only this model")
    parser.add_argument("--record", action="store_true", help="write RADV's counts to the table")
    parser.add_argument("--gpu", action="store_true", help="with --record: the real GPU's counts")
    parser.add_argument("--least-share", type=float, default=0.8, help="of right occupancies")
    arguments = parser.parse_args()
    runner = Runner(arguments.warpscope, arguments.sources)
    if arguments.record:
        for device in arguments.device or sys.exit("--record needs --device"):
            record(runner, device, arguments.gpu)
        return 0
    print("| model | set | shaders | same occupancy | best constant | median error of the count |")
    print("|---|---|--:|--:|--:|--:|")
    lowest = min(score(runner, device) for device in arguments.device or devices)
    return int(lowest < arguments.least_share)


if __name__ == "__main__":
    sys.exit(main())
