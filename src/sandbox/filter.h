/* The system calls that a plan refuses, as seccomp programs. */
#pragma once

#include <linux/filter.h>

#include "plan/plan.h"

enum filter_kind {
    FILTER_REFUSALS,  /* what every sandbox refuses, less what the plan allows */
    FILTER_LISTENING, /* the same, but it passes some calls to init */
    FILTER_DENIALS,   /* the plan's deny-syscall */
};

/* What filter_build() gives for a plan with only its nesting set. src/precompile writes them. */
extern const struct sock_fprog default_filters[NESTING_YES + 1][FILTER_LISTENING + 1];

/* Sets errno if it fails. */
int filter_build(struct pool *pool, const struct plan *plan, enum filter_kind kind,
                 struct sock_fprog *out);
bool filter_refuses(const struct plan *plan, const char *call);
