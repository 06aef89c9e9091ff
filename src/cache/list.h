/* What crewrt stores for repos: the entries of the store, and the homes and private copies. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "cache/store.h"

struct storage {
    struct folder store; /* not open if there is no store yet */
    const char *state;   /* NULL to leave out the homes and the copies */
};

enum entry_kind {
    ENTRY_CACHE,  /* or a generation of the base */
    ENTRY_HOMES,  /* a repo's, with the key ~homes:KEY */
    ENTRY_COPIES, /* its private copies, with the key ~private:KEY */
};

struct cache_entry {
    struct cache_id id; /* a generation of the base has no repo */
    const char *tree;   /* absolute, or from the store */
    struct timespec used;
    bool in_use;
    bool current; /* the base that new runs get */
    uint64_t bytes;
    enum entry_kind kind;
};

typedef VEC(struct cache_entry) cache_entries;

int storage_open(struct pool *pool, const char *store, struct storage *storage, struct error *err);
/* Lists the keys in sorted order. Not every key names an entry. */
int storage_keys(struct pool *pool, const struct storage *storage, strings *out, struct error *err);
/* False if `key` names nothing of crewrt's. `bytes` is left at 0. */
bool entry_read(struct pool *pool, const struct storage *storage, const char *key,
                struct cache_entry *out);
/* Every entry, measured as far as it can be read: one in use changes under the walk. */
int storage_list(struct pool *pool, const struct storage *storage, cache_entries *out,
                 struct error *err);
const char *entry_name(struct pool *pool, const struct cache_entry *entry); /* for display */
bool is_current_base(const struct folder *store, const char *key);
/* Opens an entry's record, or gives -1. */
int entry_record(const struct folder *store, const char *key, int flags);
/* The lasting home that goes with one agent's folder in such an entry. */
const char *entry_home(struct pool *pool, const struct storage *storage,
                       const struct cache_entry *entry, const char *agent);
