"""Chooses the instruction set, and hands the kernels' tables to the other bindings."""

import os


cdef extern from "api.h":
    ctypedef struct tw_entry:
        const char *name
        const char *dtype
        const char *isa
        const void *const *table

    bint tw_cpu_runs(const char *isa)
    const tw_entry *tw_entries()


cdef dict positions = {}


cdef tuple index_tables():
    cdef const tw_entry *entries = tw_entries()
    cdef Py_ssize_t i = 0
    while entries[i].name:
        if tw_cpu_runs(entries[i].isa):
            positions[entries[i].name.decode(), entries[i].dtype.decode(),
                      entries[i].isa.decode()] = i
        i += 1
    built = {key[2] for key in positions}
    return tuple([name for name in ("wide", "baseline", "avx2", "avx512") if name in built])


available_isas = index_tables()
isa = os.environ.get("TAPWISE_ISA") or available_isas[len(available_isas) - 1]
if isa not in available_isas:
    raise ImportError(
        f"TAPWISE_ISA is {isa!r}, but this CPU and build run only {', '.join(available_isas)}"
    )


def is_compiled(str name, str dtype):
    return (name, dtype, isa) in positions


cdef const void *find_table(str name, str dtype) except NULL:
    return tw_entries()[<Py_ssize_t>positions[name, dtype, isa]].table[0]
