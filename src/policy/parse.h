/* Parses the text of one policy file into settings. */
#pragma once

#include "policy/keys.h"

/* What is wrong, and where. `at` has no line for a folder or a flag. */
struct finding {
    struct origin at;
    const char *message;
};

typedef VEC(struct finding) findings;

PRINTF(4, 5)
void finding_add(struct pool *pool, findings *list, struct origin at, const char *format, ...);
const char *finding_text(struct pool *pool, const struct finding *finding);

struct policy_file {
    const char *path;
    enum layer layer;
    settings settings;
    findings errors;           /* all of them */
    bool replaced;             /* built in, and a later file has its name */
    const char *replaced_late; /* that file, if it comes after the admin's */
    bool is_pipe;
    bool applies;
};

/* Adds to the settings and errors of a file whose path and layer are set. */
void policy_parse(struct pool *pool, struct policy_file *file, const char *text, size_t length);
/* SECTION.KEY=VALUE, as given to -o. */
int policy_parse_option(struct pool *pool, const char *option, struct setting *out,
                        struct error *err);
