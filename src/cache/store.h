/* The store of package caches:
 *
 *   KEY/record        whose cache it is. Its time is the last use. Byte 0 is locked, shared, by
 *                     each run, byte 1+N by the users of layer N, and byte 4097 while layers fold.
 *   KEY/files/        the cache, which is all that a command sees. Over a base it is layer 0.
 *   KEY/layer-N/      the upper layer of a run that found layers 0 to N-1 taken
 *   KEY/work-N/       overlayfs's work folder for layer N
 *   +base-WORD/       a generation of the shared base, with a record and files like a cache
 *   +base             a link to the current generation
 *   +new/             a generation that is getting its record
 *   +trash/           what is being removed
 *   +lock             byte 0: a warm is under way; byte 1: an eviction
 *   +evicted          its time is that of the last whole eviction, and its size the MiB left
 *   +bookmark         how far an unfinished daily eviction has come
 *
 * A KEY is the repo's ID with + for /, then @AGENT if the scope is agent. None starts with +. */
#pragma once

#include <sys/types.h>

#include "base/folders.h"

#define CACHE_BASE "+base"
#define CACHE_RECORD "record"
#define CACHE_RECORD_HEAD "crewrt cache 1" /* then a line each for the repo and the agent */
#define CACHE_FILES "files"

struct cache_id {
    const char *store;        /* its path */
    const char *repo, *agent; /* `agent` only if the scope is agent; both are NULL for a base */
    const char *key;
};

const char *cache_path(struct pool *pool, const struct cache_id *id);
/* Whether cache_acquire can be expected to work. It changes nothing. */
int cache_inspect(struct pool *pool, const struct cache_id *id, struct error *err);

/* A run's hold on a cache, which keeps the cache from being evicted. */
struct cache_lease {
    int record, base_record;
    struct folder store, entry, files, work; /* `work` is open only for an overlay */
    const char *base;                        /* NULL unless `files` is to be laid over a base */
    bool folds;
};

/* The lease starts with nothing open. `overlaid` asks for a layer of its own even without a base.
 */
int cache_acquire(struct pool *pool, const struct cache_id *id, bool overlaid,
                  struct cache_lease *lease, struct error *err);
void cache_release(struct cache_lease *lease);

/* The rest is for the other files of this folder. */
enum store_job {
    JOB_WARM,
    JOB_EVICT,
};
int store_lock(const struct folder *store, enum store_job job, bool wait, struct error *err);
/* Makes an entry in the lease's store if need be, and holds it. */
int entry_hold(struct pool *pool, const struct cache_id *id, struct cache_lease *lease,
               struct error *err);
/* Renames an entry, even if a command has taken away the owner's write access. */
int entry_move(int dir, const char *name, int into, const char *as);
/* Holds the current base in the lease, if there is one. */
int base_hold(struct pool *pool, struct cache_lease *lease, struct error *err);

/* layers.c */
int layer_take(struct pool *pool, struct cache_lease *lease, bool overlaid, struct error *err);
void layer_give_back(struct cache_lease *lease);
int layer_number(const char *name); /* the N of layer-N, or 0 for any other name */
