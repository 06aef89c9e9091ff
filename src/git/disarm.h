/* Takes out of a git folder what would make the host's git run the command's code. It only takes
 * out, so concurrent runs cannot undo each other, and it saves what it takes. */
#pragma once

#include "git/audit.h"

/* disarm.c. Remembers what the path holds now as the user's own. */
void git_trust(struct watched_path *p);
/* Returns what to tell the user, or NULL if there was nothing to do. */
const char *git_disarm(struct git_turn *t);

/* The sorted paths, from the work tree's top, that git tracks at or under a watched path. */
strings git_tracked_paths(struct pool *pool, const struct watched_path *p);
/* Changes the text of a config file that still has this stamp, or fails with ESTALE. */
int git_config_overwrite(const char *path, struct stamp was, const char *old, const char *text);

/* harmless.c. An entry's name and its value, as one text. */
const char *git_entry_identity(struct pool *pool, const struct git_entry *entry);
/* The entries that are not known to be harmless, less those that `trusted` has too. */
git_entries git_config_suspects(struct git_turn *t, const git_entries *entries,
                                const git_entries *trusted);

/* quarantine.c. Both return the new path, or NULL with errno set. */
const char *quarantine_take(struct pool *pool, const struct git_audit *a, const char *path);
/* Saves the text of a file that still has this stamp, and then writes `rest` there. */
const char *quarantine_cut(struct pool *pool, const struct git_audit *a, const char *path,
                           struct stamp was, const char *text, const char *rest);
/* Gives the caller's own folders above a path their r and x back, which the command may have taken.
 * Returns whether the last of them could be reached. */
bool restore_search_access(struct pool *pool, const char *path);

/* shared.c. Whether a copy has settings that describe shared data, which the host's file could
 * take. */
bool git_shared_is_pending(const struct git_audit *audit, const struct watched_path *copy);
/* Writes those settings to the host's file. At the end, returns a notice of any still missing. */
const char *git_shared_flow_back(struct git_turn *t);
/* Whether the entry gives a URL to a remote that git knows by that name. */
bool git_entry_is_remote(const struct git_entry *entry);
