/* The one table of options. */
#pragma once

#include "cli/verbs.h"

/* What a verb takes. */
enum {
    TAKES_POLICY = 1 << 0, /* the options that find policy and state */
    TAKES_RUN = 1 << 1,    /* those that shape a run, and a command */
    TAKES_JSON = 1 << 2,
    TAKES_QUESTIONS = 1 << 3,
    TAKES_USER = 1 << 24,
    TAKES_CHECK = 1 << 25,
    TAKES_ALL = 1 << 4,
    TAKES_DRY_RUN = 1 << 5,
    TAKES_SUGGEST = 1 << 6,
    TAKES_PROBE = 1 << 7,
    TAKES_OPERANDS = 1 << 8,
    TAKES_REMOVE = 1 << 9,
    TAKES_GRACE = 1 << 14,
    TAKES_COMMAND = 1 << 15, /* its operands end in one, so options end at the first */
    TAKES_GRANTS = 1 << 19,
    TAKES_PATCH = 1 << 20,
    TAKES_REVIEWED = 1 << 21,
    TAKES_NOW = 1 << 22,
};

/* `words` starts with the verb. */
int options_parse(struct invocation *in, const char *verb_name, unsigned takes, strings words,
                  struct error *err);
void options_print(unsigned takes);
