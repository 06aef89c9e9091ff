/* A credential as the plan has it, and reading its value where that has no side effect. */
#pragma once

#include "net/network.h"

extern const struct feature keys_feature;

enum key_source {
    SOURCE_VARIABLE,
    SOURCE_STORED, /* by crewrt key set */
    SOURCE_FILE,
    SOURCE_PIPE,
    SOURCE_COMMAND,
};

struct credential {
    const char *name, *header, *user;
    strings urls;    /* one if it has a base URL */
    strings methods; /* none means all */
    const char *from_env, *base_url_env, *placeholder_env, *placeholder;
    const char *prefix; /* see LISTEN_CREDENTIAL; NULL if it applies at its real URL */
    bool lent;          /* this run uses it */
    struct origin origin;

    enum key_source source;
    struct origin source_origin;
    const char *value; /* NULL for a pipe or a command, which only a run may use up */
    const char *path;  /* of a stored key, a file or a pipe */
    bool exposed;      /* a run could plant a link on the way to `path`, so none is followed */
    strings command;
    uint64_t refresh; /* in seconds, or NO_LIMIT */
};

/* The feature's part of a plan. */
struct lending {
    VEC(struct credential) credentials;
    strings tls_hosts;       /* for which the helper ends TLS */
    const char *bundle;      /* the MOUNT_TEXT that gets the run's authority, or NULL */
    const char *authorities; /* the others that it holds: the system's and the caller's */
    strings java_stores;     /* each a MOUNT_TEXT that gets the host's file and the authority */
    strings scrubbed_hosts;  /* whose tokens were taken out of files, as NAME or NAME:PORT */
    const char *key_advice;  /* for an agent that has no key and no login, or NULL */
    bool is_first_run;       /* with this home */
};

static inline struct lending *lending_of(const struct plan *plan)
{
    return plan_part(plan, &keys_feature);
}

/* The steps of planning. The first takes the two after it. */
int plan_credentials(struct planner *p);
void logins_check(struct planner *p);
int bundle_add(struct planner *p); /* the file of authorities, if TLS is ended */
int plan_credential_variables(struct planner *p);

/* Opens its file or pipe, without blocking. */
int credential_open(const struct credential *c, struct error *err);
/* The value in these bytes, which came from `source`. No message repeats them. */
const char *credential_value(struct pool *pool, const buffer *bytes, const char *source,
                             struct error *err);
const char *credential_read_file(struct pool *pool, const struct credential *c, struct error *err);

/* The caller's PATH, without the folders that a run could have written. */
strings trusted_path(struct pool *pool, const struct host_facts *facts);
/* The file to execute. It refuses a program, an interpreter or a file among the arguments that a
 * run could have written. */
const char *credential_find_program(struct pool *pool, const struct host_facts *facts,
                                    const strings *command, struct error *err);
