"""The processor's vector instructions: which of them the libraries use, and how to hold them to AVX2."""

import argparse
import os
import platform
import re
import sys

import numba
import numpy as np
from cases import SETTINGS, SIMULATED_CASES
from threadpoolctl import threadpool_info

from plainsvm.trainer.solvers.lanes import load, store

AVX2_ONLY = {
    "NUMBA_CPU_NAME": "x86-64-v3",
    "NUMBA_CPU_FEATURES": "",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": " ".join(
        target for target in np.__config__.CONFIG["SIMD Extensions"].get("found", ()) if re.search("512|V4", target)
    ),
}


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    """With the names of cases and --avx2. The libraries read their switches as they load, so it restarts Python."""
    parser.add_argument("cases", nargs="*", help=f"of {', '.join([*SETTINGS, *SIMULATED_CASES])}")
    parser.add_argument("--avx2", action="store_true", help="hold numba, numpy and OpenBLAS to AVX2")
    arguments = parser.parse_args()
    if arguments.avx2 and os.environ.get("NUMBA_CPU_NAME") != AVX2_ONLY["NUMBA_CPU_NAME"]:
        os.execve(sys.executable, sys.orig_argv, os.environ | AVX2_ONLY)
    return arguments


def solver_instructions() -> str:
    """From the registers in code that is compiled as the solver is."""
    function = numba.njit("void(f8[::1])")(lambda array: store(array, 0, load(array, 0) * array[0]))
    assembly = function.inspect_asm(function.signatures[0])
    registers = {"%zmm": "AVX-512", "%ymm": "AVX2", "%xmm": "SSE2"}
    return next((name for register, name in registers.items() if register in assembly), platform.machine())


def library_instructions() -> str:
    (exp2,) = np.lib.introspect.opt_func_info("^exp2$", "float64")["exp2"].values()
    blas = sorted({library["architecture"] for library in threadpool_info() if "architecture" in library})
    return f"numpy's exp2 is for {exp2['current']}, and OpenBLAS for {', '.join(blas)}"
