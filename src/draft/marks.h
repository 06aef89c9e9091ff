/* The paths of a workspace that apply never writes, those that it writes only after a review, and
 * those that update never brings in. They come from the policy as it is now, and from what each run
 * in the draft was given. */
#pragma once

#include <strings.h>

#include "base/text.h"
#include "draft/store.h"
#include "plan/plan.h"

/* Where apply lays out its files, at the top of the checkout. A word of the draft's follows. */
#define STAGING ".crewrt-apply-"

/* A .git and the staging folder are no part of a draft's changes. Some filesystems ignore case, and
 * those of Windows also ignore final dots and spaces, and give .git a short name. */
static inline bool is_git_name(const char *name)
{
    size_t stem = strncasecmp(name, ".git", 4) == 0    ? 4
                  : strncasecmp(name, "git~1", 5) == 0 ? 5
                                                       : 0;
    return stem && !name[stem + strspn(name + stem, ". ")];
}

static inline bool has_git_name(const char *path)
{
    AUTO_POOL struct pool pool = {0};
    strings names = text_split(&pool, path, '/');
    vec_each (name, &names)
        if (is_git_name(*name))
            return true;
    return false;
}

static inline bool is_staging(const char *path)
{
    return strncasecmp(path, STAGING, strlen(STAGING)) == 0;
}

enum mark {
    MARK_BARRED, /* these three are sets of paths, as in walk.h */
    MARK_HIDDEN, /* absolute in a git folder outside the workspace */
    MARK_WATCHED,
    MARK_HIDDEN_PATTERN, /* these two are absolute */
    MARK_WATCHED_PATTERN,
    MARK_KINDS,
};

struct marks {
    struct pool *pool;
    const struct plan *plan; /* or NULL */
    const char *workspace;
    strings sets[MARK_KINDS];
};

/* Adds the marks of a run to those that the plan's draft has. It needs the draft's lock. */
int marks_record(struct pool *pool, const struct plan *plan, struct error *err);
/* `plan` is one for the draft's workspace, made without the draft; or NULL. */
int marks_gather(struct pool *pool, const struct draft *draft, const struct plan *plan,
                 struct marks *out, struct error *err);

/* A link above a marked path decides what is found there, so it bears the mark too. */
bool marks_bar(const struct marks *marks, const char *path, bool is_link);
bool marks_watch(const struct marks *marks, const char *path, bool is_link);
/* Whether a run was, or would now be, kept from an absolute path. */
bool marks_deny(const struct marks *marks, const char *full);
/* Whether update must keep the checkout's file out of the draft: it is denied, or git's own. */
bool marks_hide(const struct marks *marks, const char *path);
