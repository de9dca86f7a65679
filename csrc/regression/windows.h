/* A fit for each of many overlapping windows, without ever taking a row out of a factor.
 *
 * Consecutive windows form a tile, and each lane takes one tile. The rows common to a tile's
 * windows are factored once, mostly from a tree of summaries, so the windows' length hardly
 * matters. The tile is then halved again and again: each half adds the further rows that its own
 * windows share, until one window is left. That costs log2(tile) rotations of a row per window. */
#ifndef TW_REGRESSION_WINDOWS_H
#define TW_REGRESSION_WINDOWS_H

#include "robust.h"

/* Rows are weighted as at a tile's start, so forgetting must not get far within it. */
#define MAX_HALVINGS 32

/* A tile has at most `block` windows; at most this many blocks of rows enter it, or leave it. */
enum { MAX_TURNOVER = 2 };

/* The rows that lie between the starts (or the ends) of a tile's windows. */
typedef struct {
    vec *rows;
    ptrdiff_t *before; /* [w]: how many come before window w's, padded to the longest lane */
} fringe;

typedef struct {
    const tw_table *table;
    const tw_windows *windows;
    const tw_report *report;
    workspace work;
    vec *halves;    /* a factor for each depth of halving */
    double *none;   /* the summary of no rows */
    double *so_far; /* that of the rows before `reached`, while windows only grow */
    ptrdiff_t reached;
    moments *moments; /* NULL unless White's covariance comes from them */
    fringe leaving, entering;
    mask first, last; /* each lane's tile */
} tiles;

static void take_tiles(arena *from, tw_shape s, ptrdiff_t block, tiles *t) {
    ptrdiff_t depth = 0;
    while ((ptrdiff_t)1 << depth < block)
        depth++;
    t->work = take_workspace(from, s);
    t->none = take_reals(from, factor_size(s));
    t->so_far = take_reals(from, factor_size(s));
    t->leaving.before = take(from, block * sizeof(ptrdiff_t));
    t->entering.before = take(from, block * sizeof(ptrdiff_t));
    t->halves = take_vectors(from, depth * factor_size(s));
    t->leaving.rows = take_vectors(from, 2 * LANES * MAX_TURNOVER * block * row_size(s));
}

INLINE ptrdiff_t window_end(const tw_windows *w, ptrdiff_t i) {
    return w->ends ? w->ends[i] : i + 1 - w->lag;
}

INLINE ptrdiff_t window_start(const tw_windows *w, ptrdiff_t i) {
    return w->starts ? w->starts[i] : MAX(i + 1 - w->lag - w->length, 0);
}

INLINE bool is_ignored(const tw_windows *w, ptrdiff_t i) { return w->ignored && w->ignored[i]; }

/* Window `offset` of each tile. A short tile repeats its last window. */
INLINE mask tile_window(const tiles *t, ptrdiff_t offset) {
    const mask window = t->first + offset, beyond = window > t->last;
    return (window & ~beyond) | (t->last & beyond);
}

INLINE runs window_rows(const tiles *t, ptrdiff_t offset) {
    const mask window = tile_window(t, offset);
    const tw_windows *w = t->windows;
    if (!w->starts && !w->ends) {
        const mask end = window + 1 - w->lag, start = end - w->length;
        return (runs){start & (start > 0), end, 1};
    }
    runs rows = {.step = 1};
    UNROLLED (l, LANES) {
        rows.first[l] = window_start(w, window[l]);
        rows.end[l] = window_end(w, window[l]);
    }
    return rows;
}

/* The last window of the longest tile that starts at `first`, up to `limit`. */
static ptrdiff_t tile_end(const tiles *t, ptrdiff_t first, ptrdiff_t limit, ptrdiff_t block) {
    const tw_windows *w = t->windows;
    const ptrdiff_t max_end = window_end(w, first) + MAX_TURNOVER * block;
    const ptrdiff_t max_start =
        MIN(window_end(w, first), window_start(w, first) + MAX_TURNOVER * block);
    const double halvings = t->table->halvings;
    ptrdiff_t next = first + 1;
    while (next < limit && !is_ignored(w, next) && window_start(w, next) <= max_start &&
           window_end(w, next) <= max_end &&
           (!halvings || halvings * fabs(ticks_between(t->table, first, next)) <= MAX_HALVINGS))
        next++;
    return next - 1;
}

INLINE double *tree_node(const tw_tree *tree, tw_shape s, ptrdiff_t height, ptrdiff_t j) {
    return tree->nodes + (tree->offsets[height] + j) * factor_size(s);
}

/* Merges summaries, whose presents are the rows `then`, into a factor whose present is `now`. */
static void add_summaries(const tw_table *table, const double *const summary[LANES], mask then,
                          mask now, const workspace *w) {
    load_summaries(table->shape, summary, w->other);
    if (table->halvings)
        discount(table->shape, w->other, fading(table, then, now));
    merge_lanes(table->shape, w->factor, w->other, w->z);
}

/* Adds the blocks of rows in `blocks`, taking the tallest node that fits each time. */
static void add_blocks(const tiles *t, const tw_tree *tree, runs blocks) {
    while (any_lane(blocks.first < blocks.end)) {
        const double *node[LANES];
        mask then = t->first;
        for (int l = 0; l < LANES; l++) {
            const ptrdiff_t at = blocks.first[l];
            node[l] = t->none;
            if (at >= blocks.end[l])
                continue;
            ptrdiff_t height = 0, size = 1;
            while (height + 1 < tree->heights && !(at & size) && at + 2 * size <= blocks.end[l])
                height++, size *= 2;
            node[l] = tree_node(tree, t->table->shape, height, at >> height);
            blocks.first[l] += size;
            then[l] = (at + size) * tree->block - 1;
        }
        add_summaries(t->table, node, then, t->first, &t->work);
    }
}

/* Factors the rows `head`. */
static void factor_runs(const tiles *t, const tw_tree *tree, runs head) {
    runs tail = {head.end, head.end, 1}, blocks = {.step = 1};
    for (int l = 0; tree->heights && l < LANES; l++) {
        blocks.first[l] = (head.first[l] + tree->block - 1) / tree->block;
        blocks.end[l] = head.end[l] / tree->block;
        if (blocks.first[l] < blocks.end[l]) {
            head.end[l] = blocks.first[l] * tree->block;
            tail.first[l] = blocks.end[l] * tree->block;
        }
    }
    clear_lanes(t->work.factor, factor_size(t->table->shape));
    add_runs(t->table, head, t->first, t->work.factor, &t->work);
    add_blocks(t, tree, blocks);
    add_runs(t->table, tail, t->first, t->work.factor, &t->work);
}

/* Each lane factors the rows that the lane before it lacks, and a scan of merges adds the rest. */
static void factor_growing_tiles(tiles *t, const tw_tree *tree) {
    const tw_shape s = t->table->shape;
    const workspace *w = &t->work;
    const ptrdiff_t size = factor_size(s);
    const mask end = window_rows(t, 0).end;
    factor_runs(t, tree, (runs){(mask)shifted_up((vec)same_row(t->reached), (vec)end, 1), end, 1});
    if (t->reached) {
        for (ptrdiff_t e = 0; e < size; e++)
            w->other[e] = keep(first_lanes(1), splat(t->so_far[e]));
        merge_lanes(s, w->factor, w->other, w->z);
    }
    UNROLLED (bit, LANE_BITS) {
        for (ptrdiff_t e = 0; e < size; e++)
            w->other[e] = shifted_up(splat(0), w->factor[e], 1 << bit);
        merge_lanes(s, w->factor, w->other, w->z);
    }
    store_summary(s, w->factor, LANES - 1, t->so_far);
    t->reached = end[LANES - 1];
}

INLINE void extend_fringe(const tiles *t, const fringe *f, ptrdiff_t window, mask from, mask to) {
    const runs between = {from, to, 1};
    const ptrdiff_t count = longest_run(between), held = f->before[window - 1];
    read_rows(t->table, between, count, t->first, f->rows + held * row_size(t->table->shape));
    f->before[window] = held + count;
}

static void read_fringes(tiles *t, ptrdiff_t count) {
    memset(t->leaving.before, 0, count * sizeof(ptrdiff_t));
    t->entering.before[0] = 0;
    mask from = window_rows(t, 0).first, to;
    const bool leave = any_lane(window_rows(t, count - 1).first > from);
    for (ptrdiff_t w = 1; leave && w < count; w++, from = to)
        extend_fringe(t, &t->leaving, w, from, to = window_rows(t, w).first);
    t->entering.rows = t->leaving.rows + t->leaving.before[count - 1] * row_size(t->table->shape);
    from = window_rows(t, 0).end;
    for (ptrdiff_t w = 1; w < count; w++, from = to)
        extend_fringe(t, &t->entering, w, from, to = window_rows(t, w).end);
}

INLINE void add_fringe(const tiles *t, vec *f, const fringe *of, ptrdiff_t from, ptrdiff_t to) {
    const tw_shape s = t->table->shape;
    add_lane_rows(s, f, of->rows + of->before[from] * row_size(s),
                  of->before[to] - of->before[from], false, t->work.z);
}

static void report_window(const tiles *t, vec *f, ptrdiff_t offset) {
    double *const *wanted = t->report->field;
    fits of = {t->table->shape, f, &t->work, t->report, .place = tile_window(t, offset)};
    const runs rows = window_rows(t, offset);
    of.unfit = nan_where(rows.end - rows.first < t->windows->shortest);
    for (int l = 0; t->windows->skipped && l < LANES; l++)
        if (t->windows->skipped[of.place[l]])
            of.unfit[l] = NAN;
    if (t->table->halvings)
        discount(of.shape, f, fading(t->table, t->first, of.place));
    report_fits(&of);
    if (t->report->robust && (wanted[TW_DEVIATIONS] || wanted[TW_COVARIANCES]))
        report_robust_covariance(&of, t->moments, t->table, rows);
    if (wanted[TW_FORECASTS])
        report_forecasts(&of, t->table);
}

/* Fits the windows from `first` up to `end` of each tile, given the factor of their common rows. */
static void fit_halves(const tiles *t, vec *f, ptrdiff_t first, ptrdiff_t end, vec *spare) {
    const ptrdiff_t size = factor_size(t->table->shape);
    while (end - first > 1) {
        /* If no rows leave, halving saves nothing. */
        const bool leave = t->leaving.before[end - 1] > t->leaving.before[first];
        const ptrdiff_t middle = leave ? (first + end) / 2 : first + 1;
        memcpy(spare, f, size * sizeof(vec));
        if (leave)
            add_fringe(t, spare, &t->leaving, middle - 1, end - 1);
        add_fringe(t, f, &t->entering, first, middle);
        fit_halves(t, spare, first, middle, spare + size);
        first = middle;
    }
    report_window(t, f, first);
}

static void fit_windows(const tw_table *table, const tw_windows *windows, const tw_tree *tree,
                        ptrdiff_t first, ptrdiff_t end, const tw_report *report, void *scratch) {
    const uint64_t mode = flush_denormals();
    tiles t = {table, windows, report};
    arena space = {scratch};
    take_tiles(&space, table->shape, tree->block, &t);
    moments kept = {0};
    if (report->robust && tw_keeps_moments(table->shape, windows->length))
        kept = take_moments(&space, table->shape), t.moments = &kept;
    memset(t.none, 0, factor_size(table->shape) * sizeof(double));
    while (first < end) {
        const ptrdiff_t share = MIN(tree->block, (end - first + LANES - 1) / LANES);
        ptrdiff_t count = 0;
        for (int l = 0; l < LANES; l++) {
            while (first < end && is_ignored(windows, first))
                first++;
            t.first[l] = MIN(first, end - 1);
            t.last[l] = tile_end(&t, t.first[l], MIN(first + share, end), tree->block);
            first = t.last[l] + 1;
            count = MAX(count, first - t.first[l]);
        }
        if (tw_only_grow(table, windows))
            factor_growing_tiles(&t, tree);
        else
            factor_runs(&t, tree,
                        (runs){window_rows(&t, count - 1).first, window_rows(&t, 0).end, 1});
        read_fringes(&t, count);
        kept.restarts = 4;
        fit_halves(&t, t.work.factor, 0, count, t.halves);
    }
    restore_float_mode(mode);
}

/* Fills the nodes from `first` up to `end` of one height, from the rows or the height below. */
static void grow_tree(const tw_table *table, const tw_tree *tree, ptrdiff_t height, ptrdiff_t first,
                      ptrdiff_t end, void *scratch) {
    const uint64_t mode = flush_denormals();
    const tw_shape s = table->shape;
    const workspace w = take_workspace(&(arena){scratch}, s);
    const ptrdiff_t span = tree->block << height;
    for (; first < end; first += LANES) {
        mask node = same_row(0);
        UNROLLED (l, LANES)
            node[l] = MIN(first + l, end - 1);
        const runs rows = {node * span, node * span + span, 1};
        clear_lanes(w.factor, factor_size(s));
        if (height == 0)
            add_runs(table, rows, rows.end - 1, w.factor, &w);
        for (ptrdiff_t half = 0; height > 0 && half < 2; half++) {
            const double *child[LANES];
            for (int l = 0; l < LANES; l++)
                child[l] = tree_node(tree, s, height - 1, 2 * node[l] + half);
            add_summaries(table, child, rows.first + (half + 1) * span / 2 - 1, rows.end - 1, &w);
        }
        for (int l = 0; l < LANES; l++)
            store_summary(s, w.factor, l, tree_node(tree, s, height, node[l]));
    }
    restore_float_mode(mode);
}

#endif
