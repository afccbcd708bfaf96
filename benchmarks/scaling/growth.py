#!/usr/bin/env python3
"""Measures how time and memory grow with a job, and what starting and profiling cost."""

import argparse
import csv
import json
import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
KERNELS = HERE.parent
MIB = 1 << 20
MODES = ("run", "check")
# Workgroups, and the bytes of each buffer that one of them takes.
GROWING = {
    "saxpy": (16384, 1024),
    "reduce": (8192, 1024),
    "scan": (1024, 4096),
    "histogram": (1024, 16384),
    "bitonic": (1024, 2048),
    "softmax": (2048, 4096),
}
# Workgroups, the bytes of each buffer, and `N`. Each takes one thread 100 ms or more.
COMPUTE_BOUND = {
    "matmul": ("128,128", 16 * MIB, 2048),
    "mandelbrot": ("256,256", 64 * MIB, 4096),
    "nbody": ("128", MIB // 2, 32768),
    "bitonic": ("32768", 64 * MIB, 0),
}


@dataclass
class Cost:
    execute_seconds: float
    wall_seconds: float
    peak_bytes: float


@dataclass
class Meter:
    warpscope: str
    repeats: int

    def once(self, arguments: list[str]) -> Cost:
        command = [self.warpscope, *arguments, "--format", "json"]
        start = time.perf_counter()
        with tempfile.TemporaryFile() as output:
            _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
            wall_seconds = time.perf_counter() - start
            if status != 0:
                raise SystemExit(f"{' '.join(command)} did not end clean")
            output.seek(0)
            return Cost(json.load(output)["execute_seconds"], wall_seconds, usage.ru_maxrss * 1024)

    def median(self, arguments: list[str]) -> Cost:
        costs = [vars(self.once(arguments)) for _ in range(self.repeats)]
        return Cost(**{key: statistics.median(cost[key] for cost in costs) for key in costs[0]})

    def ratios(self, above: list[str], below: list[str]) -> str:
        """A cell for each mode. The two take turns, since a shared machine's speed drifts."""

        def ratio(mode: str) -> float:
            first, second = (self.once([mode, *each]).execute_seconds for each in (above, below))
            return first / second

        medians = [statistics.median(ratio(mode) for _ in range(self.repeats)) for mode in MODES]
        return " | ".join(f"{median:.2f}" for median in medians)


def dispatch(path: Path, groups: int | str, buffer_bytes: int) -> list[str]:
    inputs = [f"--buffer={n}=random" for n in (0, 1) if f"binding = {n}" in path.read_text()]
    sizes = [f"--groups={groups}", f"--default-bytes={buffer_bytes}", "--subgroup-size=32"]
    return [str(path), *sizes, *inputs]


def repeating_job(folder: str, kernel: str, dispatches: int) -> list[str]:
    path = Path(folder) / f"{kernel}-{dispatches}.toml"
    buffers = "".join(f"buffers.{name}.bytes = {MIB}\n" for name in "abc")
    path.write_text(f"""api = "vulkan"
shaders.kernel.path = {json.dumps(str(KERNELS / f"{kernel}.comp"))}
{buffers}
[[steps]]
repeat = {dispatches}
steps = [
    {{ dispatch = "kernel", groups = [64, 1, 1], bind = {{ 0 = "a", 1 = "b", 2 = "c" }} }},
    {{ barrier = "all" }},
]
""")
    return [str(path)]


def header(title: str, *columns: str) -> None:
    print(f"\n| {title} | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")


def print_times(meter: Meter) -> None:
    header("ten times the workgroups", *MODES)
    for kernel, (groups, each) in GROWING.items():
        path = KERNELS / f"{kernel}.comp"
        many, few = (dispatch(path, count, count * each) for count in (10 * groups, groups))
        print(f"| {kernel} | {meter.ratios(many, few)} |")
    header("10,000 dispatches over 1,000", *MODES)
    with tempfile.TemporaryDirectory() as folder:
        for kernel in ("saxpy", "reduce"):
            many, few = (repeating_job(folder, kernel, count) for count in (10_000, 1_000))
            print(f"| {kernel} | {meter.ratios(many, few)} |")


def print_threads(meter: Meter) -> None:
    cores = len(os.sched_getaffinity(0))
    header(f"one thread over {cores}", *MODES)
    for kernel, (groups, size, n) in COMPUTE_BOUND.items():
        job = [*dispatch(KERNELS / f"{kernel}.comp", groups, size), f"-DN={n}"]
        print(f"| {kernel} | {meter.ratios([*job, '--threads=1'], [*job, f'--threads={cores}'])} |")


def print_peaks(meter: Meter) -> None:
    size, mirror = 128 * MIB, HERE / "mirror.comp"
    cases = {
        "saxpy": (dispatch(KERNELS / "saxpy.comp", size // 1024, size), 3),
        "reduce": (dispatch(KERNELS / "reduce.comp", size // 1024, size), 3),
        "mirror, words": ([*dispatch(mirror, size // 1024, size), "-DELEMENT=uint"], 1),
        "mirror, bytes": ([*dispatch(mirror, size // 256, size), "-DELEMENT=uint8_t"], 1),
    }
    header("check", "bound, MiB", "peak, MiB", "seconds")
    for name, (arguments, buffers) in cases.items():
        cost = meter.once(["check", *arguments])
        bound, peak = buffers * size / MIB, cost.peak_bytes / MIB
        print(f"| {name} | {bound:.0f} | {peak:.0f} | {cost.execute_seconds:.2f} |")


def print_profiles(meter: Meter) -> None:
    header("profile over run", "execute_seconds", "start to exit")
    for row in csv.DictReader((KERNELS / "kernels.csv").read_text().splitlines()):
        groups, size = f"{row['groups_x']},{row['groups_y']}", 4 * int(row["elements"])
        job = dispatch(KERNELS / f"{row['kernel']}.comp", groups, size)
        profile, run = meter.median(["profile", *job, "--sample=all"]), meter.median(["run", *job])
        execution = profile.execute_seconds / run.execute_seconds
        whole = profile.wall_seconds / run.wall_seconds
        print(f"| {row['kernel']} | {execution:.1f} | {whole:.2f} |")


def print_start(meter: Meter) -> None:
    header("check", "seconds from start to exit")
    for name in ("examples/prefix-sum-fixed.comp", "tests/clients/scan.wgsl"):
        cost = meter.median(["check", str(KERNELS.parent / name), "--groups=1"])
        print(f"| {name} | {cost.wall_seconds:.3f} |")


TABLES = {
    "times": print_times,
    "threads": print_threads,
    "peaks": print_peaks,
    "profiles": print_profiles,
    "start": print_start,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warpscope", default="warpscope")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    arguments = parser.parse_args()
    for table in arguments.tables:
        TABLES[table](Meter(arguments.warpscope, arguments.repeats))


if __name__ == "__main__":
    main()
