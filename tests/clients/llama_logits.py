"""Compares llama.cpp's logits on Vulkan with those of its CPU back end, on a tiny random model.

Usage: llama_logits.py FOLDER_WITH_LLAMA_PROGRAMS [QUANTISATION...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from llama_model import write_model

PROMPT = "a software GPU"
# Both back ends round activations, each in its own way.
TOLERANCE = {"F16": 0.01}
QUANTISED_TOLERANCE = 0.06

programs = Path(sys.argv[1])
# Makes llama.cpp name its pipelines.
os.environ["GGML_VK_DEBUG_MARKERS"] = "1"


def llama(program, *arguments):
    command = [programs / f"llama-{program}", *map(str, arguments)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr.decode(errors="replace")[-3000:])
    return done.stdout


def logits(model, prompt, device):
    with tempfile.TemporaryDirectory() as out:
        common = ["-m", model, "-p", prompt, "--device", device, "--no-warmup", "-t", 1]
        llama("debug", *common, "--save-logits", "--logits-output-dir", out)
        return np.fromfile(Path(out) / f"llamacpp-{model.stem}.bin", np.float32)


with tempfile.TemporaryDirectory() as name:
    original = Path(name) / "original.gguf"
    write_model(original, width=256, hidden=512, heads=4, layers=2)
    for kind in sys.argv[2:] or ["F16", "Q4_K_M"]:
        model = Path(name) / f"{kind}.gguf"
        llama("quantize", original, model, kind)
        # A short prompt takes the matrix-vector kernels, and a longer one the matrix kernels.
        for prompt in [PROMPT[0], PROMPT]:
            expected, got = logits(model, prompt, "none"), logits(model, prompt, "Vulkan0")
            error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
            print(f"{kind}, {prompt!r}: relative error of the logits {error:.1e}", flush=True)
            assert 0 < error < TOLERANCE.get(kind, QUANTISED_TOLERANCE)
        generate = [
            "-m",
            model,
            "-p",
            PROMPT[0],
            "-n",
            4,
            "--temp",
            0,
            "--ignore-eos",
            "--no-warmup",
            "-t",
            1,
        ]
        print(
            f"{kind}: generated {llama('completion', *generate, '--device', 'Vulkan0')!r}",
            flush=True,
        )
