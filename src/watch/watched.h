/* The paths whose changes are listed at the end of a run: filesystem.watch, and each protect or
 * deny that names something missing. */
#pragma once

#include "watch/renamed.h"

extern const struct feature watch_feature;

/* The feature's part of a plan. */
struct watching {
    strings paths;
    VEC(struct lost_denial) lost_denials;
};

static inline struct watching *watching_of(const struct plan *plan)
{
    return plan_part(plan, &watch_feature);
}

/* A built-in pattern for a name at any depth is never matched at the start, which would cost the
 * whole tree; changes_search finds it. This gives that name, or NULL for any other line. */
const char *watch_searched_name(const struct setting *setting);
/* Whether the rule is a protect or a deny that names something missing, in a writable place. */
bool rule_awaits_cover(const struct plan *plan, const struct rule *rule);
