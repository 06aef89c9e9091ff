/* The launcher's side of watching: the watcher's life, its covers and notices, and what is said at
 * the end. */
#pragma once

#include "base/folders.h"
#include "git/watcher.h"
#include "run/init_process.h"

struct guard {
    const struct folder *state;
    const struct mount_source *sources;
    const struct init_process *init;
    struct watcher watcher;
    int view[VIEW_PARTS];
    int socket; /* to the watcher, or -1 */
    int list;   /* see recovery.h */
    pid_t pid;
    long long start_at;    /* when the watcher is due, or 0 */
    const char *failure;   /* why the run had to end, or NULL */
    strings watched;       /* as they were at the start; see changes_list */
    strings changed;       /* what the watcher adds to those */
    const char *main_head; /* see closing.h */
};

struct guard guard_new(struct pool *pool, const struct plan *plan, const struct folder *state,
                       const struct mount_source *sources, const struct init_process *init);
/* Must come before the command starts. */
int guard_begin(struct guard *guard, struct error *err);
/* Must come after init has its plan, and lets the command start. */
int guard_tie_to_launcher(struct guard *guard, struct error *err);
/* The command has started. */
void guard_schedule(struct guard *guard);
/* Starts the watcher, unless it runs already. */
void guard_start(struct guard *guard);
/* Takes one message from its socket. */
void guard_read(struct guard *guard);
/* Keeps a deny or protect in place that was mounted after the start. */
void guard_add_row(struct guard *guard, const struct mount *row);
/* For when nothing runs inside any more: the last audit, and the list of changes. */
void guard_end(struct guard *guard, bool may_have_run);
