/* Takes tokens and passwords out of a settings file. Nothing here touches the disk, and of the
 * policy only names.format and names.kind are read. */
#pragma once

#include "policy/policy.h"

enum {
    SCRUB_LIMIT = 1 << 20
};

struct scrubbed {
    const char *text;    /* NULL if the file cannot be scrubbed safely */
    const char *problem; /* why not; it never quotes the file */
    strings hosts;       /* those whose secret may have been taken out, as NAME or NAME:PORT */
    strings removed;     /* the name of each value that went, or lost a part, in the file's order */
    strings warnings;    /* each is a sentence to follow the file's name */
};

/* Whether the name is that of a settings file. */
bool scrub_knows(const struct policy *policy, const char *path);
/* The path gives the format. */
struct scrubbed scrub(struct pool *pool, const struct policy *policy, const char *path,
                      const char *bytes, size_t length);

/* Gets a value without its quotes and escapes, and the names that lead to it, outermost first. The
 * items of a list all have the list's names. Neither outlives the call. */
typedef void settings_visitor(void *context, const strings *names, const char *value);
/* Hands over each value of a file, secrets included. Returns NULL, or why it stopped early. */
const char *settings_visit(struct pool *pool, const struct policy *policy, const char *path,
                           const char *text, settings_visitor *visit, void *context);
