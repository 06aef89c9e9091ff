/* Reading the records of runs, and finding the run that somebody means. */
#pragma once

#include <sys/types.h>

#include "records/records.h"

struct run {
    const char *id, *repo, *agent;
    const char *path; /* of its record; NULL for a run of 0.1.0, which left only a log */
    const char *log;  /* its path, whether or not the run has one */
    bool is_live;     /* its record is still in runs/+live, as it also is after a kill */
    pid_t launcher;   /* 0 unless it is running */
    json_t *members;  /* use run_members() */
};

typedef VEC(struct run) runs;

/* Which runs to list. Each value includes those before it. */
enum runs_wanted {
    LIST_RUNNING,
    LIST_LIVE,
    LIST_ENDED, /* their records are not read yet */
    LIST_LOGGED,
};

/* `state` is the state folder's path, and need not exist. `repo` may be NULL for all. */
int runs_list(struct pool *pool, const char *state, enum runs_wanted wanted, const char *repo,
              runs *out, struct error *err);
/* The first lists the repos that have had a run, and the second the workspaces of one repo. */
strings runs_list_repos(struct pool *pool, const char *state);
strings workspaces_noted(struct pool *pool, const char *state, const char *repo);
const char *repo_of_key(struct pool *pool, const char *key); /* undoes repo_key */
/* Whether the run has this repo and this agent. NULL matches any. */
bool run_is_of(const struct run *run, const char *repo, const char *agent);
/* Reads the record on first use. A damaged record gives the members that can be read. */
json_t *run_members(struct run *run);
/* The process that holds the run's record locked at this moment, or 0. */
pid_t run_launcher(const struct run *run);
/* Compares when they started; for vec_sort, once the records have been read. */
int runs_compare(const void *a, const void *b);

/* Picks the run whose ID is `word`, else the latest with that name, else the only run whose ID
 * starts with `word`. `out` gets NULL if none fits. */
int runs_pick(runs *list, const char *word, struct run **out, struct error *err);
/* Like runs_pick(), among the running runs, but it is an error if none fits. */
int runs_pick_running(struct pool *pool, const char *state, runs *running, const char *word,
                      struct run *out, struct error *err);
