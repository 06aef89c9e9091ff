/* How far the daily eviction has come. It is killed when its run ends, however short that is, and
 * the next run's goes on from here. */
#pragma once

#include "state/survey.h"

/* A place in the store: "KEY" once that entry is done, "KEY/PATH" while it is being measured. */
struct mark {
    int64_t used_seconds, used_nanoseconds;
    uint64_t bytes;
    char place[488];
};

struct bookmark {
    int fd;               /* with -1, nothing is remembered */
    size_t earlier, done; /* the entries that were done when it was opened, and by now */
    struct mark last;     /* when it was opened */
};

#define NO_BOOKMARK ((struct bookmark){.fd = -1})

struct bookmark bookmark_open(const struct folder *store);
/* Keys are taken in sorted order. */
bool bookmark_has_passed(const struct bookmark *bookmark, const char *key);
/* As entry_measure, from where an earlier run stopped. */
void bookmark_measure(const struct bookmark *bookmark, const struct folder *store,
                      struct cache_entry *entry);
void bookmark_pass(struct bookmark *bookmark, const struct cache_entry *entry);
/* Adds the entries that earlier runs passed, with their keys in place of their repos. */
void bookmark_recall(struct pool *pool, const struct bookmark *bookmark, cache_entries *entries);
void bookmark_remove(const struct folder *store);
