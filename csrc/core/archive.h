/* Saving and loading. An algorithm names its lasting state once, in a function that serves both
 * directions. What it names is a file format: it must not depend on LANES or on padding. */
#ifndef TW_ARCHIVE_H
#define TW_ARCHIVE_H

#include "../api.h"
#include "scalar.h"

/* Loaded values are finite already. This refuses those that would be unsafe or meaningless. */
static inline void require(tw_archive *archive, const char *name, bool condition) {
    if (archive->loading && !condition && !archive->rejected)
        archive->rejected = name;
}

static inline void exchange_doubles(tw_archive *archive, const char *name, double *values,
                                    ptrdiff_t count) {
    double *field = archive->field(archive, name, count);
    if (field)
        memcpy(archive->loading ? values : field, archive->loading ? field : values,
               count * sizeof(double));
}

/* `rows` rows of `columns` elements, `pitch` apart in memory; each element has `parts` planes. */
NOINLINE void exchange_grid(tw_archive *archive, const char *name, planar values, int parts,
                            ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t pitch) {
    double *field = archive->field(archive, name, rows * columns * parts);
    for (ptrdiff_t i = 0; field && i < rows; i++)
        for (ptrdiff_t j = 0; j < columns; j++)
            for (int p = 0; p < parts; p++, field++) {
                real *value = plane(values, p) + i * pitch + j;
                if (archive->loading) {
                    require(archive, name, fabs(*field) <= REAL_MAX);
                    *value = archive->rejected ? 0 : (real)*field;
                } else
                    *field = *value;
            }
}

static inline void exchange_matrix(tw_archive *archive, const char *name, planar values,
                                   ptrdiff_t rows, ptrdiff_t columns, ptrdiff_t pitch) {
    exchange_grid(archive, name, values, PLANES, rows, columns, pitch);
}

static inline void exchange_planar(tw_archive *archive, const char *name, planar values,
                                   ptrdiff_t count) {
    exchange_matrix(archive, name, values, 1, count, 0);
}

static inline void exchange_reals(tw_archive *archive, const char *name, real *values,
                                  ptrdiff_t count) {
    exchange_grid(archive, name, (planar){values, values}, 1, 1, count, 0);
}

/* A counter or an index in 0..highest. */
static inline void exchange_count(tw_archive *archive, const char *name, ptrdiff_t *count,
                                  ptrdiff_t highest) {
    double value = (double)*count;
    exchange_doubles(archive, name, &value, 1);
    const bool valid = value >= 0 && value <= (double)highest && value == floor(value);
    require(archive, name, valid);
    if (archive->loading && valid)
        *count = (ptrdiff_t)value;
}

#endif
