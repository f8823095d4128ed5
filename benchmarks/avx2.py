"""Holding every library to AVX2, as on the processor of an ordinary kiosk.

libjpeg-turbo and Pillow have nothing newer. ONNX Runtime has no switch, so `neural` is not held.
"""

import os
import sys
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_dispatch__, __cpu_features__

_HELD = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+f16c,+lzcnt,+movbe,+popcnt",
    "OPENCV_CPU_DISABLE": "AVX512-SKX",
    "OPENCV_IPP": "avx2",
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": " ".join(name for name in __cpu_dispatch__ if "512" in name or "V4" in name),
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX512F,-AVX512CD,-AVX512BW,-AVX512DQ,-AVX512VL",
}


def restart_held_to_avx2() -> None:
    """Run this program again if it may use more than AVX2. The libraries choose as they load."""
    if __cpu_features__.get("AVX512F") and not os.environ.items() >= _HELD.items():
        os.execve(sys.executable, sys.orig_argv, os.environ | _HELD)


def processor() -> str:
    name = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    return f"{name or 'An unnamed processor'}{', held to AVX2' * (os.environ.items() >= _HELD.items())}"
