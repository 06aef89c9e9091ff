/* The settings that would get round a lock on another key. */
#pragma once

#include "policy/policy.h"

/* Whether a pattern such as network.* names the key. */
bool key_is_named(enum key key, const char *pattern);
/* The key, locked by name, that the setting would get round, or KEY_COUNT. A setting without text
 * stands for any value. `admin` is the policy as the admin left it. */
enum key detour_round(const struct policy *admin, const struct setting *setting);
