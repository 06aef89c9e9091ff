/* Running git on a draft or a checkout. It can start no process and open no socket, so no hook,
 * filter or helper ever runs. It reads only the side that it is asked about, and its answer is
 * hostile. */
#pragma once

#include "base/child.h"
#include "base/jail.h"
#include "draft/store.h"
#include "plan/host_facts.h"

struct draft_git {
    struct pool *pool;
    const struct draft *draft;
    const char *program;  /* NULL if git is not installed */
    const char *excludes; /* the user's core.excludesFile */
    reaches needs;   /* its installation, the excludes, and what the checkout's config includes */
    strings outside; /* the checkout's git folder, and those that it borrows objects from */
};

/* Finds git and its settings. Call it before a worker is confined: it reads the user's files. */
struct draft_git draft_git_find(struct pool *pool, const struct host_facts *facts,
                                const struct draft *draft);
/* What git needs to run, and to read these sides. */
reaches git_reach(const struct draft_git *git, bool draft, bool checkout);
/* A path that the user's git has for a key in the checkout, or NULL. Only for draft_git_find. */
const char *git_user_setting(const struct draft_git *git, const struct caller *caller,
                             const char *key);

struct repo {
    const struct draft_git *git;
    const char *dir, *common; /* NULL if there is no such repository */
    const char *top, *tree;   /* in the workspace, and on the disk; NULL if it is bare */
    const char *config_from;  /* a folder that gives the config and the attributes, or NULL */
    const char *borrows;      /* a git folder of the checkout whose objects it also sees, or NULL */
    reaches granted;          /* further folders that git may read or change */
    bool reads[2];            /* by side */
};

/* The repository whose work tree lies at `top`, a path in the workspace. */
struct repo repo_at(const struct draft_git *git, enum side side, const char *top);
/* Lets git change a repository of the draft's. */
void repo_allow_writes(struct repo *repo);
/* An empty repository of crewrt's own in the draft, under which git converts no file. Like every
 * repository here, it borrows the objects that the draft has linked. */
struct repo repo_bare(const struct draft_git *git, const char *part);
/* "sha1" or "sha256"; or NULL if git cannot tell. */
const char *repo_object_format(const struct repo *repo);
int repo_bare_make(const struct repo *bare, const char *object_format, struct error *err);

/* Any exit status but 0 is a failure. `in`, `out` and `err` may be NULL. */
int git_do(const struct repo *repo, const char *const *words, const buffer *in, buffer *out,
           struct error *err);
/* As git_do, but gives the answer's lines, or with -z its pieces. It is no failure if check-ignore
 * finds nothing. */
int git_list(const struct repo *repo, const char *const *words, const buffer *in, strings *out,
             struct error *err);
/* The first line of the answer, or NULL if git failed. */
const char *git_line(const struct repo *repo, const char *const *words);
/* Merges ours, the base and theirs. Returns the number of clashes, whose markers end in `tag`. */
int git_merge(const struct draft_git *git, const char *tag, const buffer texts[3], buffer *out);
/* Starts a git that answers on the socket that is returned, until that is closed. */
int git_converse(const struct repo *repo, const char *const *words);

bool is_object_id(const char *text);
