/* Finds every path through which the command could make the host's git run code. The planner scans
 * once, to cover what exists, and the watcher goes on from there, to find what appears. All that
 * is read here may be forged, which can only add to what is found. */
#pragma once

#include "base/resolve.h"
#include "git/files.h"

/* A work tree and its git folders, as git would find them. */
struct git_repo {
    const char *tree;   /* `dir` itself if there is none */
    const char *dir;    /* its own git folder */
    const char *common; /* the one that worktrees share */
    ino_t inode;        /* of `dir`, when it was found */
    bool exposed;       /* it is new, or must stay removable, so no mount covers its files */
};

enum git_kind {
    /* What leads to more. */
    GIT_ENTRY,    /* TREE/.git, whatever it is */
    GIT_CHILDREN, /* a workspace that may hold repositories */
    GIT_FOLDER,   /* a git folder, which leads to what its settings name */
    GIT_INDEX,
    GIT_MODULES,
    GIT_RECORDS, /* worktrees/ */
    GIT_RECORD,  /* worktrees/NAME/gitdir */

    /* What git obeys. */
    GIT_CONFIG,
    GIT_HOOKS,  /* or, with no repo, a folder of crewrt's policies */
    GIT_SCRIPT, /* that a setting names, or that a hook is a link to */
    GIT_COMMONDIR,
    GIT_HEAD,    /* with TREE/HEAD, the work tree could pose as a git folder */
    GIT_SIBLING, /* the record of a worktree that the command cannot see */
    GIT_LINK,    /* on the way to one of the others */
    GIT_STRAY,   /* a link or pointer into crewrt's own folders or /proc, where nothing watches */

    GIT_UNRELATED /* the watcher's, for the policy's own protect and deny */
};

struct git_item {
    enum git_kind kind;
    struct resolved at;     /* as it was found; the links are items of their own */
    struct git_repo *repo;  /* or NULL */
    bool exposed;           /* like a repo */
    bool is_root;           /* the entry of the workspace or of a write path */
    bool damaged, is_split; /* of an index */
};

struct git_scan {
    struct pool *pool;
    const char *home;
    strings writable; /* sorted */
    strings own;      /* crewrt's folders that commands write in */
    git_files user;   /* the system's and the user's configuration */
    bool running;     /* whatever is found from now on is new */
    VEC(struct git_item *) items;
    VEC(struct git_repo *) repos;
    struct git_key *known; /* a tree of the items, the repos and the names */
};

/* These fail on an I/O error, or past a limit. */

/* Adds an item at the real path, unless it is there already. */
int git_scan_add(struct git_scan *scan, enum git_kind kind, const char *path, struct git_repo *repo,
                 struct error *err);
/* Adds what an item that has changed leads to now. */
int git_scan_again(struct git_scan *scan, struct git_item *item, struct error *err);
/* Adds the user's configuration and the writable places, and all that they lead to. */
int git_scan_all(struct git_scan *scan, const char *workspace, struct error *err);

/* The first item of a kind at a real path, or NULL. */
struct git_item *git_scan_find(const struct git_scan *scan, enum git_kind kind, const char *path);
bool git_scan_can_write(const struct git_scan *scan, const char *path);
bool git_scan_is_own(const struct git_scan *scan, const char *path);
/* Follows a folder that the host has renamed. */
void git_scan_move(struct git_scan *scan, const char *from, const char *to);

/* Whether it lies where git keeps the record of a linked worktree. */
bool git_is_record(struct pool *pool, const char *dir);
/* Whether the item lies in a git folder, where nothing is the user's file. */
bool git_item_is_internal(const struct git_item *item);

/* Whether it can be a copy, which it cannot if a whole repository lies in it. */
bool git_item_can_be_private(const struct git_item *item);

static inline bool git_kind_is_obeyed(enum git_kind kind)
{
    return kind == GIT_CONFIG || kind == GIT_HOOKS || kind == GIT_SCRIPT;
}

/* For the files that scan. */
bool git_scan_leads_astray(const struct git_scan *scan, const struct resolved *at);
struct git_repo *git_scan_add_repo(struct git_scan *scan, struct git_repo repo);
int git_scan_settings(struct git_scan *scan, struct git_reader *reader, struct git_repo *repo);
