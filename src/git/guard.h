/* The launcher's side of watching: the watcher's life, its covers and notices, and what is said at
 * the end. */
#pragma once

#include "git/watcher.h"
#include "run/launch.h"

/* The feature's part of a run. */
struct git_guard {
    struct watcher watcher;
    int socket; /* to the watcher, or -1 */
    int list;   /* see recovery.c */
    pid_t pid;
    bool is_done;        /* the last audit is done, or none was needed */
    long long start_at;  /* when the watcher is due, or 0 */
    const char *failure; /* why the run had to end, or NULL */
    struct watched_files watched;
    strings changed;       /* watched files that the watcher or the search has found */
    strings worktrees;     /* the new ones */
    const char *main_head; /* as at the start; see git_main_head */
};

/* The feature's hooks, in the order of a run. */
int guard_recover(struct launch *l);
int guard_begin(struct launch *l);
int guard_note_vanished(struct launch *l);
int guard_schedule(struct launch *l);
/* Starts the watcher, unless it runs already. */
int guard_start(struct launch *l);
/* The last audit, and the list of changes. */
int guard_end(struct launch *l);

/* Keeps a deny or protect in place that was mounted after the start. */
void guard_add_row(struct launch *l, const struct mount *row);

/* closing.c. The HEAD of the main work tree, if the command could change it; else NULL. */
const char *git_main_head(const struct watcher *w);
void git_report_closing(const struct git_guard *guard);

/* recovery.c. The first returns the run's locked list. */
int recovery_begin(struct launch *l);
void recovery_end(struct launch *l, const char *run);
void recovery_finish_others(struct launch *l);
