/* Reading the records of runs, and finding the run that somebody means. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "records/records.h"

struct run {
    const char *id, *repo, *agent;
    const char *path; /* of its record; NULL for a run of 0.1.0, which left only a log */
    pid_t launcher;   /* 0 unless it is running */
    json_t *members;  /* use run_members() */
};

typedef VEC(struct run) runs;

/* Adds the runs that have not been ended, which includes killed ones. `state` is the state
 * folder's path, and need not exist. */
int runs_list_live(struct pool *pool, const char *state, runs *out, struct error *err);
int runs_list_running(struct pool *pool, const char *state, runs *out, struct error *err);
/* Adds the ended ones. Their records are not read yet. `repo` may be NULL for all. */
int runs_list_ended(struct pool *pool, const char *state, const char *repo, runs *out,
                    struct error *err);
/* Adds all of these, and the runs of 0.1.0. `repo` spares reading the others', but for live ones.
 */
int runs_list_all(struct pool *pool, const char *state, const char *repo, runs *out,
                  struct error *err);
/* Adds those that the files KEY/RUN+AGENT`suffix` in a folder name. */
int runs_list_files(struct pool *pool, const char *folder, const char *repo, const char *suffix,
                    runs *out, struct error *err);
/* The repos that have had a run, and the workspaces that one of them has had. */
strings runs_list_repos(struct pool *pool, const char *state);
strings workspaces_noted(struct pool *pool, const char *state, const char *repo);
const char *repo_of_key(struct pool *pool, const char *key); /* undoes repo_key */
/* Either may be NULL, which fits any. */
bool run_is_of(const struct run *run, const char *repo, const char *agent);
/* Reads the record, once. A damaged one gives what can be read of it. */
json_t *run_members(struct run *run);
/* The process that holds the run's record locked at this moment, or 0. */
pid_t run_launcher(const struct run *run);
/* When it started, in nanoseconds; for vec_sort, once the records have been read. */
int runs_compare(const void *a, const void *b);

/* Picks the run with that ID, else the latest with that name, else the only one whose ID starts so.
 * `out` gets NULL if none fits. */
int runs_pick(runs *list, const char *word, struct run **out, struct error *err);
/* The same among the running ones, where it is an error if none fits. */
int runs_pick_running(struct pool *pool, const char *state, runs *running, const char *word,
                      struct run *out, struct error *err);
