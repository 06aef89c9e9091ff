/* Locks: `locked = yes` for every key, and `lock = SECTION.KEY` for some. They keep the layers
 * after the admin's from loosening anything. policy/lock.h asks them before advice is given. */
#pragma once

#include "plan/planner.h"

extern const struct feature locks_feature;

/* Whether one of the file's own lines locks the key. */
bool policy_file_locks(const struct policy_file *file, enum key key);

/* paths.c has the part that takes real paths. */
int locks_check_paths(struct planner *p);
const struct setting *lock_on_path(const struct plan *plan, enum key key, const char *path);
