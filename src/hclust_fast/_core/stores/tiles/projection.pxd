from ...base.arena cimport Workspace


cdef float* panels_of(object array, Workspace memory) except NULL
