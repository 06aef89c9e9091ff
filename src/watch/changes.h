/* The watched files that a run made or changed. crewrt leaves them as they are, and lists them. */
#pragma once

#include "base/stamp.h"
#include "plan/plan.h"

/* Whether the command can change the host's file at one of the plan's watched paths. */
bool changes_are_possible(const struct plan *plan, const char *watched);
/* The files at or under `path` that changed at `since` or later. */
strings changes_since(struct pool *pool, const char *path, int64_t since);
/* Where `path` lies once the folder `from` has been renamed to `to`. */
const char *path_after_rename(struct pool *pool, const char *path, const char *from,
                              const char *to);

/* What a run watches, as it was at the start. */
struct watched_files {
    strings lines;    /* sorted: "STAMP PATH" for each file */
    strings present;  /* the paths that can appear with no change to the workspace's own folder */
    struct stamp top; /* of the workspace's folder, unless too recent to rely on */
};

struct watched_files changes_begin(struct pool *pool, const struct plan *plan);
/* Reports what differs from `before`, and `others`. `workspace` is the workspace's path by now. */
void changes_report(struct pool *pool, const struct plan *plan, const char *workspace,
                    const struct watched_files *before, const strings *others);

/* The one walk of the write paths at the end of a run. */
struct change_search {
    struct pool *pool;
    const struct plan *plan;
    const char *workspace; /* its path by now, as the host may rename it */
    int64_t began;         /* when the run began, as a stamp's time */
    strings files;         /* the changed ones that have a searched name */
    strings repositories;  /* FOLDER/.git, for each changed folder with a .git or a HEAD */
};

void changes_search(struct change_search *s, const strings *tops, long long run_ms);
