/* Git's part in a plan. */
#pragma once

#include "git/audit.h"
#include "plan/planner.h"

extern const struct feature git_feature;

struct git_plan {
    struct git_audit audit; /* what the host's git obeys */
    git_files own;          /* the configuration of the workspace's repository */
    const char *excludes;   /* the user's file of ignore patterns */
    struct {
        unsigned asked;           /* a bit for each setting that asks git to sign */
        const char *format, *key; /* each may be NULL */
    } signing;
};

static inline struct git_plan *git_plan_of(const struct plan *plan)
{
    return plan_part(plan, &git_feature);
}

static inline struct git_audit *plan_audit(const struct plan *plan)
{
    return &git_plan_of(plan)->audit;
}

/* user.c. Reads the system's and the user's configuration, and shows the files that it names. */
int git_read_user(struct planner *p);
int git_expose_user(struct planner *p);
/* A copy lies elsewhere than its original, so "./" in its conditions is spelled out. */
const char *git_anchor_conditions(struct pool *pool, const char *text, const char *file);

/* protect.c. The rules of git.protect, and which of their rows become private copies. */
int git_plan_protection(struct planner *p);
int git_decide_copies(struct planner *p);

/* keys.c. Sets GIT_CONFIG_PARAMETERS. */
int git_plan_variables(struct planner *p);
/* Edits the copies of the user's configuration, if ssh has no key inside. */
void git_drop_ssh_rewrites(struct planner *p);

/* denied.c. Makes git ignore what is denied, and returns the settings that do it, or NULL. */
const char *git_ignore_denied(struct planner *p);
/* Returns the setting that makes git take this text in the repository at `dir` alone. */
const char *git_include_for(struct planner *p, const char *dir, const char *name, const char *text);
/* warnings.c */
void git_plan_warnings(struct planner *p);
