from ...base.arena cimport Arena


cdef float* panels_of(object array, Arena memory) except NULL
