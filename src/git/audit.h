/* The audit of git's files: every path through which the command could make the host's git run
 * code. One audit serves a run from start to end. The planner runs it to learn what to cover, the
 * watcher on every event and at the end, and a later run for one that was killed. All that it reads
 * may be forged, which can only add to what it finds. To cover a path is to mount over it; to
 * disarm it is to take out what would make git run code (see disarm.h). */
#pragma once

#include "base/resolve.h"
#include "base/stamp.h"
#include "git/index.h"
#include "plan/plan.h"

/* A work tree and its git folders, as git would find them. */
struct git_repo {
    const char *tree;   /* `dir` itself if there is none */
    const char *dir;    /* its own git folder */
    const char *common; /* the one that worktrees share */
    ino_t inode;        /* of `dir`, when it was found */
    bool exposed;       /* it is new, or must stay removable, so no mount covers its files */
    bool is_bystander;  /* git does not reach it from the workspace's top, so it is only reported */
};

enum git_kind {
    /* These lead to more paths. Links are followed for every kind before GIT_ENTRY. */
    GIT_FOLDER, /* a git folder, which leads to what its settings name */
    GIT_MODULES,
    GIT_MODULE_FOLDER, /* a folder at any depth in modules/ */
    GIT_RECORDS,       /* worktrees/ */

    /* These are what git obeys. */
    GIT_CONFIG,
    GIT_HOOKS,  /* a hooks folder; with no repo, a folder of crewrt's policies */
    GIT_SCRIPT, /* a program that a setting names, or that a hook is a link to */

    /* These are judged as they are, even if they are links. */
    GIT_ENTRY, /* TREE/.git, whatever it is */
    GIT_INDEX,
    GIT_RECORD, /* worktrees/NAME/gitdir */
    GIT_COMMONDIR,
    GIT_HEAD,    /* with TREE/HEAD, the work tree could pose as a git folder */
    GIT_REBASE,  /* the steps that an unfinished rebase has left */
    GIT_SIBLING, /* the record of a worktree that the command cannot see */
    GIT_LINK,    /* on the way to one of the others */
    GIT_STRAY,   /* a link or pointer into crewrt's own folders or /proc, where nothing watches */
    GIT_COPY,    /* the private copy of a config file, some of whose settings flow back */
    GIT_RULE,    /* what the policy's own protect or deny names */

    /* The audit passes over these. */
    GIT_WATCH, /* a folder whose events start an audit */
    GIT_NAME,  /* a path as it was written, if that is not the real one */
};

/* A file as it was while the command could not write it. */
struct trusted_file {
    const char *name;
    buffer bytes; /* none for a large one, which goes by its stamp */
    struct stamp stamp;
};

typedef VEC(struct trusted_file) trusted_files;

struct watched_path {
    enum git_kind kind;
    struct resolved at;    /* as it was found; the links are watched paths of their own */
    struct git_repo *repo; /* or NULL */
    bool exposed;          /* as in struct git_repo */
    bool is_root;          /* the entry of the workspace or of a write path */
    bool is_child;         /* the entry of a repository directly below a workspace that is none */
    bool is_damaged, is_split;     /* of an index */
    struct watched_path *original; /* of a copy */

    struct stamp stamp;      /* at the last audit */
    bool is_unsettled;       /* the next audit must examine it, whatever its stamp */
    bool has_changed;        /* since the start */
    long long missing_since; /* or 0 */
    long long waits_since;   /* for a quiet moment in which to disarm it, or 0 */
    char said[17];           /* the hash of its last notice */

    const struct mount *row; /* the plan's cover, or NULL */
    bool is_denied;          /* of a rule that has no row: it is a deny, not a protect */
    bool is_private;         /* it is covered by a copy */
    bool needs_pins;         /* the folders above it can still be renamed */
    bool is_tainted;         /* the command has been able to write it */
    trusted_files trusted;
    struct pool pool; /* of `trusted` */
    int watch;        /* the descriptor of a GIT_WATCH, or -1 */

    struct watched_path *branches[2]; /* in the audit's tree of paths */
};

enum audit_stage {
    AUDIT_START,   /* what exists is trusted */
    AUDIT_RUNNING, /* what the command could have written is disarmed, and covers are put back */
    AUDIT_END,     /* the same with nothing running inside, so nothing needs a cover */
    AUDIT_REVIEW,  /* what has changed since `began` may be the user's, so it is only reported */
};

struct git_audit {
    struct pool *pool;
    const char *home, *state, *run;
    const char *workspace; /* NULL if a draft stands in for it */
    strings writable;      /* sorted */
    strings own;           /* sorted: crewrt's folders that commands write in */
    git_files user;        /* the system's and the user's configuration */
    struct git_index_memos memos;

    enum audit_stage stage;
    int64_t began;           /* when the command began, as a stamp's time */
    struct watcher *watcher; /* NULL at the start, and for a run that was killed */
    strings covered;         /* sorted: what a killed run had out of its command's reach */

    VEC(struct watched_path *) paths;
    struct watched_path *tree;
    struct error failure; /* the first; see git_fail */
};

/* One path's turn in an audit. */
struct git_turn {
    struct git_audit *audit;
    struct watched_path *path;
    struct pool *pool;        /* it lasts for the turn */
    struct git_reader reader; /* its failures are the audit's */

    bool only_reports; /* disarming changes nothing */
    bool is_last;      /* there will be no later audit */
    bool again;        /* a result: the file was busy, so try again shortly */
    bool has_work;     /* a result: something would have been taken out, but for `only_reports` */
};

enum {
    LONG_AGO = 1 /* a time earlier than any other, since 0 means none */
};

static inline bool git_kind_is_obeyed(enum git_kind kind)
{
    return kind == GIT_CONFIG || kind == GIT_HOOKS || kind == GIT_SCRIPT;
}

static inline bool git_audit_has_failed(const struct git_audit *a)
{
    return *a->failure.text;
}

/* Whether the path's changes may be the user's, so that they are reported and not undone. */
static inline bool git_must_not_undo(const struct git_turn *t)
{
    return t->audit->stage == AUDIT_REVIEW || (t->path->repo && t->path->repo->is_bystander);
}

/* audit.c */
struct git_turn git_turn_of(struct git_audit *a, struct watched_path *p, struct pool *pool);
/* Audits each path that is new or has changed, from index `first` on. Returns whether one of them
 * needs another audit shortly. */
bool git_audit_run(struct git_audit *a, size_t first);
/* Whether the audit at the end would find anything to do. */
bool git_audit_is_due(const struct git_audit *a);

/* paths.c */
/* Adds a path, unless it is there already, and returns it. NULL if the audit has failed. */
struct watched_path *git_path_add(struct git_audit *a, enum git_kind kind, const char *path,
                                  struct git_repo *repo);
/* `path` is a real one. `tree` is the work tree for a GIT_FOLDER or a GIT_INDEX, and else NULL. */
struct watched_path *git_path_find(const struct git_audit *a, enum git_kind kind, const char *path,
                                   const char *tree);
/* Follows a folder that the host has renamed. */
void git_paths_move(struct git_audit *a, const char *from, const char *to);
/* Whether the path is one of the sorted folders, or lies in one. */
bool git_lies_in(const strings *folders, const char *path);
bool git_can_write(const struct git_audit *a, const char *path);
bool git_leads_astray(const struct git_audit *a, const struct resolved *at);
/* Whether the folder lies where git keeps the record of a linked worktree. */
bool git_is_record(struct pool *pool, const char *dir);
/* Whether the path lies in a git folder, where nothing is the user's file. */
bool git_path_is_internal(const struct watched_path *p);
bool git_path_is_exposed(const struct watched_path *p);
/* Whether a private copy can cover the path, which it cannot if a whole repository lies in it. */
bool git_path_can_be_private(const struct watched_path *p);

/* protect.c. The text of the link that leads from a config file to its copy. */
const char *git_link_between(struct pool *pool, const char *from, const char *to);

/* scan.c and settings.c. Each adds paths. */
void git_scan_roots(struct git_audit *a);
/* Adds what a new or changed path leads to now. */
void git_scan_path(struct git_turn *t);
/* Adds what the settings of the path's repository name, or if it has none, the user's. */
void git_scan_settings(struct git_turn *t);
