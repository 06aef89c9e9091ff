/* The private copies of git's config files and hooks folders. The hooks, or the file `config`, lie
 * in git/HASH/copy/ in the plan's private folder, where the command can write. Their store,
 * git/store/, has a lock of its own, so that no large merge of other copies can hold up the audit.
 */
#pragma once

#include "plan/plan.h"

/* Where the copy of a path is kept. */
const char *git_copy_path(struct pool *pool, const struct plan *plan, const char *path,
                          bool is_folder);
/* Makes that copy, or brings in what the host has changed. `host` is where the original lies now.
 */
int git_copy_renew(struct pool *pool, const char *copy, const char *host, bool is_folder,
                   struct error *err);
/* Renews the copy and, still under its lock, calls `change`, which edits the host's side. The
 * result becomes the base and the copy is not touched, so the edit never counts as the user's. */
int git_copy_change_host(struct pool *pool, const char *copy, const char *host, bool is_folder,
                         void (*change)(void *context), void *context, struct error *err);

/* Renews every copy of the plan. One that fails gets a warning and no source, so it is read-only.
 */
void git_copies_prepare(const struct plan *plan, struct mount_source *sources);
