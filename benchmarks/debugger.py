#!/usr/bin/env python3
"""Times the debugger in dispatches of a million invocations, beside `run`.

usage: benchmarks/debugger.py WARPSCOPE [FLAG...]

The times are the least of five, in seconds. With `--threads 1` among the flags they are of the
processor and not of the clock, which suits a busy machine.
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path

# Each kernel with its workgroups, its elements and its last invocation.
KERNELS = [
    ("saxpy", "4096", 1 << 20, "1048575,0,0"),
    ("reduce", "4096", 1 << 20, "1048575,0,0"),
    ("gather", "4096", 1 << 20, "1048575,0,0"),
    ("mandelbrot", "64,64", 1 << 20, "1023,1023,0"),
    ("blur", "64,64", 1 << 20, "1023,1023,0"),
    ("softmax", "4096", 1 << 22, "1048575,0,0"),
]
STEPS = 10


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def least_time(command: list[str], expected: str) -> float:
    clock = processor_time if "--threads 1" in " ".join(command) else time.perf_counter
    times = []
    for _ in range(5):
        start = clock()
        output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        times.append(clock() - start)
        assert expected in output, output
    return min(times)


def slowest_step(command: list[str]) -> float:
    """By the clock, from sending a command to reading its answer. `stops` marks the end of each."""
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdin and process.stdout
        times = []
        for line in ["where"] + ["step"] * STEPS + ["back"] * STEPS:
            start = time.perf_counter()
            print(line, "stops", sep="\n", file=process.stdin, flush=True)
            while process.stdout.readline() not in ("(warpscope) stops\n", ""):
                pass
            times.append(time.perf_counter() - start)
    return max(times[1:])


def main() -> None:
    warpscope, *flags = sys.argv[1:]
    print("| kernel | `run` | `--invocation` | condition on ids | on a variable | slowest step |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, groups, elements, last in KERNELS:
        shader = str(Path(__file__).with_name(f"{name}.comp"))
        work = [shader, "--groups", groups, "--default-bytes", str(4 * elements), *flags]
        trace = [warpscope, "trace", *work, "--invocation", last, "--format", "json"]
        steps = json.loads(subprocess.run(trace, capture_output=True, check=True).stdout)["steps"]
        # The breakpoint is on the last line that it runs, and the variable the first that it sets.
        line, (variable, value) = steps[-1]["line"], next(iter(steps[0]["values"].items()))
        literal = f"ivec2({value[0]}, {value[1]})" if isinstance(value, list) else value
        group = [int(n) - 1 for n in f"{groups},1".split(",")[:2]]
        by_variable = f"{variable} == {literal}"
        if not isinstance(value, list) and value < 1024:
            by_variable += f" && workgroup_id.x == {group[0]}"

        debug, reached = (
            [warpscope, "debug", *work],
            f"breakpoint 1\ninvocation ({last.replace(',', ', ')})",
        )
        ways = [
            ["--invocation", last, "-c", f"break {line}"],
            ["-c", f"break {line} if global_id == uvec3({last})"],
            ["-c", f"break {line} if {by_variable}"],
        ]
        times = [least_time([warpscope, "run", *work], "done")]
        times += [least_time([*debug, *way, "-c", "continue"], reached) for way in ways]
        times += [min(slowest_step([*debug, "--invocation", last]) for _ in range(5))]
        print(f"| `{name}` |", " | ".join(f"{seconds:.3f}" for seconds in times), "|", flush=True)


if __name__ == "__main__":
    main()
