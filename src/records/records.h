/* Writing a run's record and its network log. In the state folder:
 *
 *   runs/+live/RUN        the record of a run that has not ended, which its launcher keeps locked
 *   runs/+live/RUN.sock   its control socket; see records/control.h
 *   runs/+claims          an empty file, in which a lock on one byte claims one name
 *   runs/+tidied          an empty file, whose time says when old records were last removed
 *   runs/KEY/RUN+AGENT    the record of a run that has ended
 *   runs/KEY/+HASH        a link to each workspace that the repo has had
 *   logs/KEY/RUN+AGENT.jsonl  the log of a run that used the network
 *
 * A record is lines of JSON objects, and a later member replaces an earlier one. The kernel drops
 * a lock when its process ends, so a killed run needs nobody to tidy up after it. */
#pragma once

#include "base/folders.h"
#include "base/json.h"

#define RUNS "runs"
#define RUNS_LIVE RUNS "/+live"
#define SOCKET_SUFFIX ".sock"
#define LOGS "logs"
#define LOG_SUFFIX ".jsonl"

struct record {
    int fd; /* or -1 */
    const struct folder *state;
    const char *run, *repo, *agent;
};

/* Creates and locks the record that the other fields name. Readers skip an empty record. On a full
 * disk it stays empty, but its name after record_end() still shows that the run took place. */
int record_create(struct pool *pool, struct record *record, struct error *err);
/* Adds or replaces members, and releases them. It returns -1 with errno set. */
int record_add(const struct record *record, json_t *members);
/* Moves the record from runs/+live to its repo's folder, and closes it. */
void record_end(struct record *record);

const char *log_path(struct pool *pool, const char *state, const char *repo, const char *run,
                     const char *agent);
/* Returns the log of the record's run, made if need be, and open for appending. */
int log_create(struct pool *pool, const struct record *record, struct error *err);

/* Notes that a repo has this workspace, so that its loss can be noticed. */
void workspace_note(struct pool *pool, const struct folder *state, const char *repo,
                    const char *workspace);

enum claim_kind {
    CLAIM_REPO, /* shared by the repo's runs; exclusive for crewrt forget */
    CLAIM_HOME, /* shared by the runs in a home; exclusive while the first run makes it */
    CLAIM_NAME, /* a running sandbox's --name */
};

/* Claims last until the descriptor that this returns is closed. */
int claims_open(const struct folder *state, struct error *err);
/* `type` is F_RDLCK (shared), F_WRLCK or F_UNLCK. EAGAIN means that another process holds it. */
int claim(int claims, enum claim_kind kind, const char *name, short type, bool wait);
