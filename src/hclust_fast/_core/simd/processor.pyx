"""Asks the processor which vector instructions it runs."""

cdef extern from "intrinsics.h":
    void read_cpuid(unsigned int leaf, unsigned int* registers)
    unsigned int read_xcr0()

cdef enum:
    EAX
    EBX
    ECX

cdef enum:
    OSXSAVE = 1 << 27  # of ECX in leaf 1; without it, XGETBV is an illegal instruction
    YMM_STATE = 0x06   # the bits of XCR0 for the registers of AVX
    ZMM_STATE = 0xE6   # and for those of AVX-512

# For each feature: its CPUID leaf, register and bit, and the registers that it uses.
_FEATURES = {
    "POPCNT": (1, ECX, 23, 0),
    "FMA3": (1, ECX, 12, YMM_STATE),
    "AVX": (1, ECX, 28, YMM_STATE),
    "AVX2": (7, EBX, 5, YMM_STATE),
    "AVX512F": (7, EBX, 16, ZMM_STATE),
    "AVX512DQ": (7, EBX, 17, ZMM_STATE),
    "AVX512BW": (7, EBX, 30, ZMM_STATE),
    "AVX512VL": (7, EBX, 31, ZMM_STATE),
    "AVX512VNNI": (7, ECX, 11, ZMM_STATE),
    "AVX512VPOPCNTDQ": (7, ECX, 14, ZMM_STATE),
}


def features():
    """The x86-64 features that the processor has and whose registers the system saves."""
    last_leaf = _cpuid(0)[EAX]
    leaves = {leaf: _cpuid(leaf) if leaf <= last_leaf else [0] * 4 for leaf in (1, 7)}
    saved = read_xcr0() if leaves[1][ECX] & OSXSAVE else 0
    return {
        name
        for name, (leaf, register, bit, state) in _FEATURES.items()
        if leaves[leaf][register] >> bit & 1 and saved & state == state
    }


cdef list _cpuid(unsigned int leaf):
    cdef unsigned int registers[4]
    registers[:] = [0, 0, 0, 0]
    read_cpuid(leaf, registers)
    return registers
