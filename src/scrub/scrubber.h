/* What the files that scrub share. secret.c judges names and values, and the others read one
 * family of formats each. All drop comments, since those often hold an older token. */
#pragma once

#include <string.h>

#include "scrub/scrub.h"

enum {
    DEPTH_LIMIT = 64
};

struct scrubber {
    struct pool *pool;
    const char *at; /* what is still to be read */
    buffer out;
    const char *problem;
    strings hosts, all_hosts;
    bool hostless; /* a secret went whose line names no host, so it may be any in the file */
};

/* Where a value stands. In a guarded place, such as an MCP server's `env`, anything may be a
 * secret, so only what is known to be harmless stays. */
struct place {
    const char *name;
    const char *outer;    /* the name of the table that holds it, or NULL */
    const char *previous; /* in a list, the item before, or "" */
    unsigned depth;
    bool guarded;
};

/* secret.c */
struct place place_within(struct place outer, const char *name);
/* The value without the secrets in it, or NULL if all of it must go. */
const char *scrub_value(struct scrubber *s, struct place place, const char *value);
const char *scrub_text(struct scrubber *s, const char *text); /* that has no name */
const char *scrub_name(struct scrubber *s, const char *name); /* a key or a heading */

/* scrub_nested.c. Copies the JSON, TOML or bracketed YAML value at s->at. It returns false, and
 * writes nothing, if the value must go. */
bool scrub_nested(struct scrubber *s, struct place place);
/* Reads a quoted string. */
const char *scrub_read_string(struct scrubber *s);
void scrub_json(struct scrubber *s);
void scrub_toml(struct scrubber *s);
void scrub_yaml(struct scrubber *s);

static inline void scrub_put(struct scrubber *s, const char *text)
{
    buffer_add(s->pool, &s->out, text, strlen(text));
}

static inline const char *scrub_take(struct scrubber *s, size_t length)
{
    s->at += length;
    return pool_strndup(s->pool, s->at - length, length);
}

static inline void scrub_give_up(struct scrubber *s, const char *problem)
{
    if (!s->problem)
        s->problem = problem;
}
