"""Asks the processor which vector instructions it runs."""

import sys

cdef extern from "intrinsics.h":
    enum: IS_ARM
    void read_cpuid(unsigned int leaf, unsigned int subleaf, unsigned int* registers)
    unsigned int read_xcr0()

cdef enum:
    EAX
    EBX
    ECX

cdef enum:
    OSXSAVE = 1 << 27  # of ECX in leaf 1; without it, XGETBV is an illegal instruction
    YMM_STATE = 0x06   # the bits of XCR0 for the registers of AVX
    ZMM_STATE = 0xE6   # and for those of AVX-512

# For each x86 feature: its CPUID leaf and subleaf, register and bit, and the registers it uses.
_FEATURES = {
    "POPCNT": ((1, 0), ECX, 23, 0),
    "FMA3": ((1, 0), ECX, 12, YMM_STATE),
    "AVX": ((1, 0), ECX, 28, YMM_STATE),
    "AVX2": ((7, 0), EBX, 5, YMM_STATE),
    "AVXVNNI": ((7, 1), EAX, 4, YMM_STATE),
    "AVX512F": ((7, 0), EBX, 16, ZMM_STATE),
    "AVX512DQ": ((7, 0), EBX, 17, ZMM_STATE),
    "AVX512BW": ((7, 0), EBX, 30, ZMM_STATE),
    "AVX512VL": ((7, 0), EBX, 31, ZMM_STATE),
    "AVX512VNNI": ((7, 0), ECX, 11, ZMM_STATE),
    "AVX512VPOPCNTDQ": ((7, 0), ECX, 14, ZMM_STATE),
}

cdef enum:  # from the headers of Linux and of Windows
    AT_HWCAP = 16
    HWCAP_ASIMDDP = 1 << 20
    PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE = 43


def features():
    """The features that the processor has and whose registers the system saves."""
    if IS_ARM:
        return {"DOTPROD"} if _has_dot_product() else set()
    leaves = dict.fromkeys([(1, 0), (7, 0), (7, 1)], [0, 0, 0, 0])
    last_leaf = _cpuid(0, 0)[EAX]
    for leaf, subleaf in leaves:
        if leaf <= last_leaf and subleaf <= leaves[leaf, 0][EAX]:  # which counts leaf 7's subleaves
            leaves[leaf, subleaf] = _cpuid(leaf, subleaf)
    saved = read_xcr0() if leaves[1, 0][ECX] & OSXSAVE else 0
    return {
        name
        for name, (leaf, register, bit, state) in _FEATURES.items()
        if leaves[leaf][register] >> bit & 1 and saved & state == state
    }


cdef list _cpuid(unsigned int leaf, unsigned int subleaf):
    cdef unsigned int registers[4]
    registers[:] = [0, 0, 0, 0]
    read_cpuid(leaf, subleaf, registers)
    return registers


def _has_dot_product():
    """On ARM, only the operating system may ask the processor. False if it cannot be reached."""
    try:
        import ctypes

        if sys.platform == "win32":
            kernel = ctypes.WinDLL("kernel32")
            return kernel.IsProcessorFeaturePresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE) != 0
        libc = ctypes.CDLL(None)
        if sys.platform == "darwin":
            answer, size = ctypes.c_int(0), ctypes.c_size_t(sizeof(int))
            libc.sysctlbyname(
                b"hw.optional.arm.FEAT_DotProd", ctypes.byref(answer), ctypes.byref(size), None,
                ctypes.c_size_t(0),
            )
            return answer.value != 0
        return libc.getauxval(ctypes.c_ulong(AT_HWCAP)) & HWCAP_ASIMDDP != 0
    except (AttributeError, ImportError, OSError):
        return False
