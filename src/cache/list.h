/* What the store holds. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "cache/store.h"

struct cache_entry {
    struct cache_id id; /* a generation of the base has no repo */
    struct timespec used;
    bool in_use;
    bool current; /* the base that new runs get */
    uint64_t bytes;
};

typedef VEC(struct cache_entry) cache_entries;

/* False if `key` names nothing with a record of crewrt's. `bytes` is left at 0. */
bool entry_read(struct pool *pool, const struct folder *store, const char *key,
                struct cache_entry *out);
/* Every such entry, by key. */
int store_list(struct pool *pool, const struct folder *store, cache_entries *out,
               struct error *err);
/* As far as it can be read: a cache in use changes under the walk. */
void entry_measure(const struct folder *store, struct cache_entry *entry);
const char *entry_name(struct pool *pool, const struct cache_entry *entry); /* for people */
bool is_current_base(const struct folder *store, const char *key);
/* Opens an entry's record, or gives -1. */
int entry_record(const struct folder *store, const char *key, int flags);
