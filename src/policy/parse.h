/* The text of one policy file, to settings. */
#pragma once

#include "policy/keys.h"

struct policy_file {
    const char *path;
    enum layer layer;
    settings settings;
    strings errors;            /* every one, each starting with FILE:LINE */
    bool replaced;             /* built in, and a later file has its name */
    const char *replaced_late; /* that file, if it comes after the admin's */
    bool applies;
};

/* Adds to the settings and errors of a file whose path and layer are set. */
void policy_parse(struct pool *pool, struct policy_file *file, const char *text, size_t length);
/* SECTION.KEY=VALUE, as given to -o. */
int policy_parse_option(struct pool *pool, const char *option, struct setting *out,
                        struct error *err);
