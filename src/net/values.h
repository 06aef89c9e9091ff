/* The values of [network]: entries, the lists of them in [hosts NAME], and ports. */
#pragma once

#include "policy/policy.h"

enum {
    PORT_LIMIT = 256 /* that a run may forward and publish */
};

/* What a `forward` or a `publish` joins. */
struct port_map {
    uint16_t outer; /* the host's first port, or 0 for any that is free */
    uint16_t inner;
    uint16_t more; /* how many ports follow each of the two */
};

value_parser net_parse;

struct port_map port_map_of(const struct setting *setting);
/* Replaces each @NAME in `allow` and `deny` by the members of that list, with the line's origin. */
int net_expand_lists(struct pool *pool, struct policy *policy, struct error *err);
