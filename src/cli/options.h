/* The one table of options. */
#pragma once

#include "cli/verbs.h"

enum {
    TAKES_OPERANDS = 1 << 0,
    TAKES_COMMAND = 1 << 1, /* options end at the first operand */
    TAKES_RUN = 1 << 2,     /* the options that shape a sandbox, and the command for it */
    NEEDS_FACTS = 1 << 3,
};

struct verb_info {
    const char *name, *synopsis;
    verb *act;
    unsigned flags;
    const char *options; /* the options that it takes, beside those of every verb */
    const char *help;
};

/* `words` starts with the verb. */
int options_parse(struct invocation *in, const struct verb_info *info, strings words,
                  struct error *err);
/* Prints the options of one verb, or with NULL all of them. */
void options_print(const struct verb_info *info);
