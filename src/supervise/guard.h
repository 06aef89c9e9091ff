/* What mounts cannot do: keep missing paths missing, cover a file that the host replaced, and
 * undo what a command with nesting did to a protected one. */
#pragma once

#include "plan/plan.h"
#include "sandbox/channel.h"
#include "supervise/seals.h"

enum {
    GUARD_INTERVAL_MS = 1000 /* between looks when nothing signals a change */
};

struct guard {
    const struct plan *plan;
    const struct folder *state;
    int view[VIEW_PARTS]; /* -1 unless a mount is guarded */
    struct pool pool;     /* of the watches */
    VEC(int) watches;
    struct pool unsaid_pool;
    strings unsaid; /* notices, of which the first `said` are out */
    size_t said;
    struct seals seals;
};

/* Must come before the command starts. */
int guard_begin(struct guard *guard, struct error *err);
bool guard_is_needed(const struct guard *guard);
/* Looks at every path, and arranges for SIGIO when one of their folders gains an entry. */
void guard_look(struct guard *guard);
/* Looks on behalf of a launcher that is about to stop, which it wakes if the channel closes. */
pid_t guard_stand_in(struct guard *guard, int channel);
/* Takes a last look at the seals, and says what is still unsaid. */
void guard_end(struct guard *guard);
