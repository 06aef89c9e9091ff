/* The private copies of git's config files and hooks folders. Each has a folder of its own in the
 * plan's private folder:
 *
 *   git/HASH/copy/   the hooks, or the file `config`. The command can write here.
 *   git/HASH/bases/  what the host had when the copy was last brought up to date */
#pragma once

#include "plan/plan.h"

/* Where the copy of a path is kept. */
const char *git_copy_path(struct pool *pool, const struct plan *plan, const char *path,
                          bool is_folder);
/* Makes that copy, or brings in what the host has changed. `host` is where the original lies now.
 */
int git_copy_renew(struct pool *pool, const char *copy, const char *host, bool is_folder,
                   struct error *err);
/* Renews the copy and, still under its lock, calls `change`, which edits the host's side. That then
 * becomes the base and the copy is not touched, so the edit never counts as one of the user's. */
int git_copy_change_host(struct pool *pool, const char *copy, const char *host, bool is_folder,
                         void (*change)(void *context), void *context, struct error *err);

/* Renews every copy of the plan. One that fails gets a warning and no source, so it is read-only.
 */
void git_copies_prepare(struct pool *pool, const struct plan *plan, struct mount_source *sources);
