"""The runs of real programs that are captured, and the kernels that are taken from each."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jobs import run

HERE = Path(__file__).resolve().parent
LLAMA_MODEL = HERE.parents[1] / "tests/clients/llama_model.py"


@dataclass
class Program:
    command: list[str]
    # Each kernel's name, with the dispatch that stands for it: its position in the run, or the
    # start of its shader's name. Of several with that name, the one with the most workgroups.
    kernels: dict[str, int | str]
    environment: dict[str, str] = field(default_factory=dict)
    # The flags of `warpscope exec` that choose the device.
    device: tuple[str, ...] = ("--driver", "system")
    prepare: Callable[[], None] = lambda: None


def llama(programs: Path, scratch: Path) -> Iterator[Program]:
    """The models are random. A prompt takes the matrix kernels, and a token the vector ones."""

    def bench(shape: str, kind: str, flags: str, kernels: dict[str, int | str]) -> Program:
        original, model = scratch / f"{shape}.gguf", scratch / f"{shape} {kind}.gguf"

        def prepare() -> None:
            if not original.exists():
                run([sys.executable, LLAMA_MODEL, original, *shape.split()])
            if not model.exists():
                run([programs / "llama-quantize", "--pure", original, model, kind])

        command = [str(programs / "llama-bench"), "-m", str(model), *flags.split()]
        command += ["-ngl", "99", "-t", "1", "-r", "1", "--no-warmup"]
        # lavapipe's cooperative matrices are emulated, and no GPU has their shape.
        environment = {"GGML_VK_DISABLE_COOPMAT": "1", "GGML_VK_DEBUG_MARKERS": "1"}
        environment["GGML_VK_VISIBLE_DEVICES"] = "0"
        return Program(command, kernels, environment, prepare=prepare)

    wide, narrow = "1024 2816 8 1", "512 1024 8 2"
    for kind in ("f16", "q4_0", "q8_0", "q4_k", "q5_k", "q6_k", "iq4_nl"):
        yield bench(wide, kind, "-p 0 -n 1", {f"matvec_{kind}": f"mul_mat_vec_{kind}"})
    for kind in ("f16", "q8_0", "q4_k"):
        yield bench(narrow, kind, "-p 32 -n 0", {f"matmul_{kind}": f"matmul_{kind}_f32"})
    small: dict[str, int | str] = {
        name: name for name in ("rms_norm", "rope", "soft_max", "swiglu")
    }
    yield bench(narrow, "f16", "-p 256 -n 0 -fa 0", small)
    yield bench(narrow, "f16", "-p 32 -n 0 -fa 1", {"flash_attention": "flash_attn"})


def ncnn() -> Iterator[Program]:
    """Layers of vision models. ncnn's table of operators explains the parameters' numbers."""

    def layer(kernels: dict[str, int | str], kind: str, parameters: str, *sizes: object) -> Program:
        command = [sys.executable, str(HERE / "ncnn_layer.py"), kind, parameters, *map(str, sizes)]
        # ncnn will not use lavapipe, so it gets warpscope's device with lavapipe's subgroups.
        return Program(command, kernels, device=("--driver", "warpscope", "--subgroup-size", "8"))

    def weighted(
        kernels: dict[str, int | str], kind: str, more: str, shape: str, out: int, weights: int
    ) -> Program:
        return layer(kernels, kind, f"0={out} {more} 5=1 6={weights}", shape, weights, out)

    yield weighted({"conv_stem": 2}, "Convolution", "1=3 3=2 4=1 9=1", "3,320,320", 32, 864)
    yield weighted({"conv_1x1": 1}, "Convolution", "1=1", "64,80,80", 64, 4096)
    yield weighted({"conv_5x5": 2}, "Convolution", "1=5 3=2 4=2 9=1", "32,56,56", 32, 25600)
    winograd: dict[str, int | str] = {"winograd_in": 2, "winograd_gemm": 3, "winograd_out": 4}
    yield weighted(winograd, "Convolution", "1=3 4=1 9=1", "32,160,160", 32, 9216)
    depthwise: dict[str, int | str] = {"packing": 0, "padding": 1, "depthwise": 2}
    yield weighted(depthwise, "ConvolutionDepthWise", "1=3 4=1 7=64 9=1", "64,112,112", 64, 576)
    yield weighted({"deconv_scatter": 2}, "Deconvolution", "1=4 3=2 4=1", "32,64,64", 32, 16384)
    yield layer({"max_pool": 1}, "Pooling", "0=0 1=3 2=2 5=1", "64,192,192")
    yield layer({"gelu": 1}, "GELU", "0=1", "64,128,128")
    yield layer({"bilinear": 1}, "Interp", "0=2 1=2.0 2=2.0", "32,96,96")
    yield layer({"bicubic": 3}, "Interp", "0=3 1=2.0 2=2.0", "32,64,64")
    yield layer({"softmax": 1}, "Softmax", "0=2 1=1", "8,512,512")


def ffmpeg(program: Path) -> Iterator[Program]:
    """One filter at a time, on a frame of ffmpeg's test picture."""

    def filtered(name: str, size: str, pixels: str, graph: str, position: int = 0) -> Program:
        command = [str(program), "-v", "error", "-init_hw_device", "vulkan=vk:0"]
        command += ["-filter_hw_device", "vk", "-f", "lavfi", "-i", f"testsrc2=size={size}"]
        command += ["-vf", f"format={pixels},hwupload,{graph}", "-frames:v", "2", "-f", "null", "-"]
        return Program(command, {name: position})

    both = "split[a][b];[a][b]"
    yield filtered("gblur", "640x360", "yuv420p", "gblur_vulkan=sigma=2")
    yield filtered("avgblur", "640x360", "rgba", "avgblur_vulkan")
    yield filtered("bwdif", "640x360", "yuv420p", "bwdif_vulkan")
    yield filtered("scale", "640x360", "yuv420p", "scale_vulkan=w=960:h=540")
    yield filtered("lanczos", "256x144", "rgba", "libplacebo=upscaler=ewa_lanczos:w=384:h=216")
    yield filtered("v360", "640x360", "yuv420p", "v360_vulkan=output=fisheye")
    yield filtered("transpose", "1280x720", "yuv420p", "transpose_vulkan")
    yield filtered("flip", "1280x720", "rgba", "flip_vulkan")
    yield filtered("blackdetect", "1280x720", "yuv420p", "blackdetect_vulkan")
    yield filtered("scdet", "1280x720", "yuv420p", "scdet_vulkan")
    yield filtered("blend", "1280x720", "yuv420p", both + "blend_vulkan=all_mode=multiply")
    yield filtered("overlay", "1280x720", "rgba", both + "overlay_vulkan=x=200:y=100")


def vello(scene: Path, scratch: Path) -> Iterator[Program]:
    """The stages that take a millisecond or more for a picture of 6,900 paths."""
    stages = "flatten draw_leaf binning tile_alloc path_count backdrop_dyn coarse path_tiling fine"
    kernels: dict[str, int | str] = {stage: f"vello_{stage}" for stage in stages.split()}
    yield Program([str(scene), str(scratch / "picture.rgba"), "16"], kernels)
