/* Could a run have written this? Every path that a run could write is recorded, since what lies
 * there stays hostile after the run. Each record is a link in writable/, named by a hash. */
#pragma once

#include "base/folders.h"
#include "plan/plan.h"

struct writable {
    struct pool *pool;
    const char *state;
    strings places;  /* sorted: what this run can write */
    strings trusted; /* the folders that no run could write, as far as they were asked about */
};

/* `layout` adds the write rules that the policy does not spell out, and may be NULL. */
struct writable writable_begin(struct pool *pool, const struct host_facts *facts,
                               const struct layout *layout);
/* The nearest place at or above a real path that this run or an earlier one can write, or NULL. */
const char *writable_place(struct writable *w, const char *path);
/* The first link on the way to a path that a run could have planted, or NULL. */
const struct link *writable_link(struct writable *w, const struct resolved *at);
/* Whether writable_link or writable_place finds anything, or the path cannot be resolved. */
bool run_could_write(struct pool *pool, const struct host_facts *facts, const char *path);

/* When a run could first write anything, as a stamp's time; INT64_MAX if none ever could. */
int64_t writable_since(struct pool *pool, const char *state);

int writable_record(struct pool *pool, const struct folder *state, const char *path,
                    struct error *err);
/* Forgets the paths that are gone. */
void writable_tidy(struct pool *pool, const struct folder *state);
