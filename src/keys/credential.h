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
    SOURCE_LOGIN,    /* by crewrt login */
    SOURCE_SETTINGS, /* the user's own settings file of the agent */
};

struct credential {
    const char *name, *header, *user;
    strings urls;    /* exactly one, if the agent is given a base URL */
    strings methods; /* none means all */
    const char *from_env, *placeholder_env, *placeholder, *authority_env;
    const struct setting *placeholder_file;
    const char *url_variable; /* what base-url-env names */
    const char *base_url_env; /* `url_variable` if this run sets it; else NULL */
    const char *prefix;       /* see LISTEN_CREDENTIAL; NULL if it applies at its real URL */
    bool lent;                /* this run uses it */
    bool on_demand;           /* lent only to requests that carry its placeholder */
    struct origin origin;

    enum key_source source;
    struct origin source_origin;
    const char *value;         /* NULL for a pipe or a command, which only a run may use up */
    const char *path;          /* of a stored key or login, a file or a pipe */
    const char *login, *shown; /* for a SOURCE_LOGIN: the agent, and as in struct login */
    bool exposed; /* a run could plant a link on the way to `path`, so none is followed */
    strings command;
    uint64_t refresh; /* in seconds, or NO_LIMIT */
};

/* What the user's settings have for a url-setting, a from-setting or a from-env-setting. */
struct stated_value {
    const struct setting *member;
    const char *part; /* the name that the setting's * matched, or "" */
    const char *value, *file;
};

/* The feature's part of a plan. */
struct lending {
    VEC(struct stated_value) stated;
    VEC(struct credential) credentials;
    strings tls_hosts;      /* the hosts for which the helper terminates TLS */
    const char *bundle;     /* the MOUNT_TEXT that gets our authority, or NULL */
    strings authorities;    /* the system's and the caller's files, which join the bundle */
    strings java_stores;    /* each a MOUNT_TEXT that gets the host's file and the authority */
    strings scrubbed_hosts; /* whose tokens were taken out of files, as NAME or NAME:PORT */
};

static inline struct lending *lending_of(const struct plan *plan)
{
    return plan_part(plan, &keys_feature);
}

/* The steps of planning. plan_credentials() calls the two that follow it. */
int plan_credentials(struct planner *p);
int bundle_add(struct planner *p); /* for the authorities, if any TLS is terminated */
void warn_of_copied_login(struct planner *p);
int plan_credential_variables(struct planner *p);

/* Opens the credential's file or pipe, without blocking. */
int credential_open(const struct credential *c, struct error *err);
/* The value in these bytes, which came from `source`. No message repeats them. */
const char *credential_value(struct pool *pool, const buffer *bytes, const char *source,
                             struct error *err);
const char *credential_read_file(struct pool *pool, const struct credential *c, struct error *err);

/* The caller's environment, with a PATH that no run can write, for a program that runs outside. */
strings trusted_environment(struct pool *pool, const struct host_facts *facts);
/* The file to execute. It refuses a program, an interpreter or a file among the arguments that a
 * run could have written. */
const char *credential_find_program(struct pool *pool, const struct host_facts *facts,
                                    const strings *command, struct error *err);
