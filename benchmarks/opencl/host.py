"""Runs one OpenCL kernel, and prints the median seconds from its launch to its end.

It runs in a folder with 0.bin, 1.bin and 2.bin, and writes what 2.bin becomes to result.bin.
"""

import argparse
import ctypes
import os
import statistics
import sys
import time
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path

DEVICE_TYPE_ALL = c_uint64(0xFFFFFFFF)
MEM_COPY_HOST_PTR = c_uint64(1 << 5)

# `oclgrind` preloads its OpenCL library. Any other is named by OPENCL_LIBRARY.
OPENCL = ctypes.CDLL(os.environ.get("OPENCL_LIBRARY"))


def call(name: str, *arguments: object) -> None:
    if status := OPENCL[name](*arguments):
        sys.exit(f"{name} failed with {status}")


def create(name: str, *arguments: object) -> c_void_p:
    function, status = OPENCL[name], c_int()
    function.restype = c_void_p
    handle = c_void_p(function(*arguments, byref(status)))
    if status.value:
        sys.exit(f"{name} failed with {status.value}")
    return handle


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel")
    for name in ("n", "size_x", "size_y", "groups_x", "groups_y"):
        parser.add_argument(name, type=int)
    parser.add_argument("--repeats", type=int, default=0, help="timed runs after the first")
    parser.add_argument("--options", default="", help="for the compiler")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    platform, device = c_void_p(), c_void_p()
    call("clGetPlatformIDs", 1, byref(platform), None)
    call("clGetDeviceIDs", platform, DEVICE_TYPE_ALL, 1, byref(device), None)
    context = create("clCreateContext", None, 1, byref(device), None, None)
    queue = create("clCreateCommandQueue", context, device, c_uint64(0))

    source = c_char_p(Path(__file__).with_name("kernels.cl").read_bytes())
    program = create("clCreateProgramWithSource", context, 1, byref(source), None)
    options = f"-DN={given.n} {given.options}".encode()
    call("clBuildProgram", program, 1, byref(device), options, None, None)
    kernel = create("clCreateKernel", program, given.kernel.encode())
    for index in range(3):
        contents = Path(f"{index}.bin").read_bytes()
        length = c_size_t(len(contents))
        buffer = create("clCreateBuffer", context, MEM_COPY_HOST_PTR, length, contents)
        call("clSetKernelArg", kernel, index, c_size_t(ctypes.sizeof(buffer)), byref(buffer))

    size = (c_size_t * 2)(given.size_x, given.size_y)
    extent = (c_size_t * 2)(given.size_x * given.groups_x, given.size_y * given.groups_y)
    seconds = []
    for _ in range(1 + given.repeats):
        call("clEnqueueWriteBuffer", queue, buffer, 1, c_size_t(0), length, contents, 0, None, None)
        start = time.perf_counter()
        call("clEnqueueNDRangeKernel", queue, kernel, 2, None, extent, size, 0, None, None)
        call("clFinish", queue)
        seconds.append(time.perf_counter() - start)
    print(statistics.median(seconds[1:] or seconds))

    result = ctypes.create_string_buffer(length.value)
    call("clEnqueueReadBuffer", queue, buffer, 1, c_size_t(0), length, result, 0, None, None)
    Path("result.bin").write_bytes(result.raw)


if __name__ == "__main__":
    main()
