/* Reads git's ignore rules and indexes from the checkout, as a snapshot's walk comes to them. */
#pragma once

#include "draft/ignore.h"
#include "plan/host_facts.h"

struct ignore_reader {
    struct ignore rules;
    const char *workspace;
    const char *excludes; /* the text of core.excludesFile */
    struct error *err;
    const struct tracked *tracked[DRAFT_DEPTH_LIMIT + 1]; /* by depth; NULL outside a work tree */
};

/* It reads the user's own files, so it comes before the worker is confined. */
int ignore_reader_begin(struct pool *pool, const struct host_facts *facts,
                        struct ignore_reader *out, struct error *err);
/* To be called for all that the walk finds outside git's folders. It answers as ignore_judge does,
 * but what git tracks is never ignored. */
size_t ignore_reader_visit(struct ignore_reader *reader, const struct found *found);
