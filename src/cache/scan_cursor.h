/* How far the daily eviction has come. That process is killed when its run ends, however short the
 * run is, and the next run's eviction goes on from here. */
#pragma once

#include "cache/list.h"

/* A place in the store: "KEY" once that entry is done, "KEY/PATH" while it is being measured. */
struct mark {
    int64_t used_seconds, used_nanoseconds;
    uint64_t bytes;
    char place[488];
};

struct scan_cursor {
    int fd;               /* with -1, nothing is remembered */
    size_t earlier, done; /* how many entries were done when the cursor was opened, and by now */
    struct mark last;     /* the last mark, when the cursor was opened */
};

struct scan_cursor scan_cursor_open(const struct folder *store);
/* Whether an earlier run has dealt with the key. Keys are taken in sorted order. */
bool scan_cursor_has_passed(const struct scan_cursor *cursor, const char *key);
/* Measures an entry, from where an earlier run stopped. */
void scan_cursor_measure(const struct scan_cursor *cursor, const struct folder *store,
                         struct cache_entry *entry);
void scan_cursor_pass(struct scan_cursor *cursor, const struct cache_entry *entry);
/* Adds the entries that earlier runs passed, with only their keys, times and sizes. */
void scan_cursor_recall(struct pool *pool, const struct scan_cursor *cursor,
                        cache_entries *entries);
void scan_cursor_remove(const struct folder *store);
