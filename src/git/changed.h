/* What a run changed that crewrt leaves as it is, and so names at the end. */
#pragma once

#include "git/watcher.h"

struct changed {
    strings watched;       /* see changed_list */
    strings tracked_hooks; /* the same, of the private hooks folders in a work tree */
    const char *main_head; /* of the main work tree, if this one could change it */
};

/* Must come before the command starts. */
void changed_begin(struct changed *changed, const struct watcher *w);
void changed_report(const struct changed *changed, const struct watcher *w);

/* Whether the command can change the host's file at one of the plan's watched paths. */
bool changed_is_possible(const struct plan *plan, const char *watched);
/* Adds "STAMP NAME" for each file at or under `path` that changed after `since`. NAME starts with
 * `name` in place of the path. */
void changed_list(struct pool *pool, const char *path, const char *name, int64_t since,
                  strings *out);
