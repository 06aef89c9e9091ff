/* Locks: `locked = yes` for every key, and `lock = SECTION.KEY` for some. They keep the layers
 * after the admin's, and all else that the caller chooses, from loosening anything. policy/lock.h
 * asks them before advice is given. */
#pragma once

#include "plan/planner.h"

extern const struct feature locks_feature;

/* settings.c. Whether one of the file's own lines locks the key. */
bool policy_file_locks(const struct policy_file *file, enum key key);
bool policy_file_sets(const struct policy_file *file, enum key key);

/* bypasses.c. Whether a pattern such as network.* names the key. */
bool key_is_named(enum key key, const char *pattern);
/* The key, locked by name, that the setting would get round, or KEY_COUNT. A setting without text
 * stands for any value. `admin` is the policy as the admin left it. */
enum key bypassed_key(const struct policy *admin, const struct setting *setting);

/* defaults.c. The first runs before the policy's values are resolved, and the second after. */
void close_defaults(struct pool *pool, struct policy *policy);
void drop_agent_hosts(struct pool *pool, struct policy *policy);

/* paths.c */
int locks_check_paths(struct planner *p);
int withhold_steered_rules(struct planner *p);
const struct setting *lock_on_path(const struct plan *plan, enum key key, const char *path);

/* other_repos.c */
/* Whether a real path below `top` lies in a repository that is not the run's, or holds one. */
bool touches_other_repository(struct planner *p, const char *top, const char *path, bool or_holds);
int keep_other_repos_out(struct planner *p);
