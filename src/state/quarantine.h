/* Paths that must not appear during a run, and where they go if they do: quarantine/RUN-WORD/ in
 * the state folder. Each run lists its paths in guards/RUN and holds that file locked, so the next
 * run can tell that it was killed, and finish its work. */
#pragma once

#include <sys/types.h>

#include "state/folders.h"

/* How far an absolute path leads through real folders. */
struct reach {
    int dir;          /* the last of them */
    const char *name; /* what comes next in it */
    const char *path; /* of that */
    bool last;        /* it is the path's last component */
};

/* Gives the caller's own folders on the way their rwx back, which the command may have taken. */
int path_reach(struct pool *pool, const char *path, struct reach *out);

/* Whether an empty file there is left for the end of the run: it does nothing, and an inner sandbox
 * mounts over it. */
bool quarantine_spares_empty(const char *path);
/* Removes such a file, and nothing else. */
void quarantine_remove_empty(struct pool *pool, const char *path);
/* Quarantines what stands at the path, or a link that leads to it, and returns what to tell the
 * caller, or NULL. */
const char *quarantine_sweep(struct pool *pool, const struct folder *state, const char *run,
                             const char *path);

/* The same, whatever it is, and returns where it is now; or NULL. */
const char *quarantine_take(struct pool *pool, const struct folder *state, const char *run,
                            const char *path);

/* Returns the locked list. */
int guard_list_write(struct pool *pool, const struct folder *state, const char *run,
                     const strings *paths, struct error *err);
/* Sweeps the paths once more, with warnings, and, if they are clear, removes the list. */
void guard_list_finish(const struct folder *state, const char *run, const strings *paths);
/* Finishes the lists of killed runs. */
void guard_lists_recover(struct pool *pool, const struct folder *state);
