/* What one side has changed and the other lacks: the draft's changes for diff and apply, and the
 * checkout's for update. */
#pragma once

#include "draft/marks.h"
#include "draft/originals.h"
#include "draft/walk.h"
#include "draft/worker.h"

enum outcome_of_change {
    CHANGE_HAD,    /* the target has it already */
    CHANGE_TAKEN,  /* the target gets the source's bytes */
    CHANGE_MERGED, /* the target gets other bytes */
    CHANGE_CLASH,
};

/* Folders have changes too, which are made but never listed. An entry with no mode is nothing. */
struct change {
    struct entry now;        /* in the source; it comes first, so changes are a set of paths */
    struct entry was;        /* the last version that both sides had */
    struct entry here;       /* in the target */
    struct entry result;     /* what the target is to hold */
    const char *place;       /* where that goes: the path, or after some clashes one beside it */
    struct stat seen;        /* at that place; its mode is 0 if there is nothing */
    size_t first, kept, end; /* the path's entries in the base; those before `kept` still count */
    enum outcome_of_change outcome;
    const char *clash; /* what is in the way, if that is more than a change on both sides */
    bool is_unsettled; /* the clash is one that an update left in the draft */
    bool watched, barred;
    buffer patch; /* see patch.h; it may hold any bytes */
};

static inline bool change_writes(const struct change *change)
{
    return !change->barred && change->outcome != CHANGE_HAD;
}

/* One file of a commit or an index. */
struct tree_file {
    const char *path, *id;
    uint32_t mode;      /* as git has it; 0 if the file is gone */
    const char *old_id; /* these two are from the other side of a comparison */
    uint32_t old_mode;
};

typedef VEC(struct tree_file) tree_files;

/* The last commit that both sides have of a repository. */
struct shared_commit {
    const char *top;
    tree_files files;
};

struct changes {
    struct pool *pool;
    const struct draft *draft;
    const struct draft_git *git;
    enum side source;
    struct marks marks;
    strings named;       /* a set of paths to keep to, as in walk.h; empty for all */
    const char *address; /* for advice: the options and the name that find the draft */

    /* changes_find fills these in. */
    struct originals originals;
    struct base base;
    size_t passed;                    /* how many of its entries the walk has passed */
    strings tops;                     /* the source's folders that hold a .git */
    strings left_tops;                /* the target's, where the source has removed the folder */
    strings undone;                   /* paths where the draft has undone what an update brought */
    VEC(struct shared_commit) shared; /* those that commits_find_shared has read */
    VEC(struct change) list;          /* in the order of the walk */
    size_t listed, ignored;           /* files and links: left to take, and left out as ignored */
};

static inline enum side changes_target(const struct changes *changes)
{
    return changes->source == SIDE_DRAFT ? SIDE_CHECKOUT : SIDE_DRAFT;
}

static inline bool is_apply(const struct changes *changes)
{
    return changes->source == SIDE_DRAFT;
}

static inline int target_of(const struct changes *changes)
{
    return changes->originals.tops[changes_target(changes)];
}

/* Whether the paths that the user has named, if any, include this one. */
static inline bool changes_include(const struct changes *changes, const char *path)
{
    return !changes->named.count || paths_cover(&changes->named, path);
}

static inline const char *target_name(const struct changes *changes)
{
    return is_apply(changes) ? "checkout" : "draft";
}

/* Compares the two sides. Call it in a worker: it needs both, and leaves descriptors open. */
int changes_find(struct changes *changes, struct error *err);
/* "added", "modified" or "deleted"; or NULL if nothing is left to take, or only a folder. */
const char *change_name(const struct change *change);

struct work_left {
    int changes, commits; /* -1 if they cannot be counted */
    int unlisted;         /* changes that apply makes only if they are named */
};

/* Counts in a worker. With a figure of -1, `err` says why. See commits_left for `strays`. */
struct work_left draft_work_left(const struct host_facts *facts, const struct draft *draft,
                                 bool strays, struct error *err);
