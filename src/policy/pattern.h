/* Patterns for paths. Unlike in glob(3), ** crosses folders, and * matches a leading dot. */
#pragma once

#include "policy/keys.h"

#define PATTERN_BYTES "*?[\\{,}" /* those that a backslash makes plain */

struct pattern {
    VEC(strings) ways; /* the alternatives that {a,b} and a**b expand to, each as its components */
    strings plain;     /* the paths of the ways that have no wildcard */
};

int pattern_parse(struct pool *pool, const char *text, struct pattern *out, struct error *err);
/* Whether one component matches one name. */
bool pattern_part_matches(const char *part, const char *name);

/* Matching takes a path one name at a time, and keeps the set of what could come next. */
struct pattern_state {
    const char **part; /* the rest of one way, up to a NULL; with none left, it is a match */
    size_t pattern;    /* the caller's number for it */
};

typedef VEC(struct pattern_state) pattern_states;

/* Adds a pattern to the set for "/". */
int pattern_begin(struct pool *pool, const char *text, size_t number, pattern_states *set,
                  struct error *err);
/* Given a folder's set, returns the set for one entry of that folder. */
pattern_states pattern_step(struct pool *pool, const pattern_states *set, const char *name,
                            bool is_folder);

/* Whether the path is a match, or lies beneath one. */
bool pattern_covers(const char *text, const char *path);
/* [match] workspace: whether a real folder is a match or lies in one. As elsewhere in [match], *
 * also matches a slash. Links are followed up to the first wildcard. */
bool pattern_holds_folder(const struct setting *setting, const char *folder);
