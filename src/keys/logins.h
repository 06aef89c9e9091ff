/* The logins that `crewrt login` keeps beside the stored keys, as AGENT+login. Each is a JSON
 * object with the members access_token, refresh_token, renew_at, expires, token_url, client_id and
 * shown. */
#pragma once

#include "base/folders.h"
#include "base/json.h"
#include "keys/credential.h"

#define LOGIN_SUFFIX "+login"

struct login {
    const char *access, *refresh;
    time_t renew_at, expires;
    const char *token_url, *client_id;
    const char *shown; /* JSON: what the agent may see of its file, which is no token */
};

const char *login_path(struct pool *pool, const struct caller *caller, const char *agent);
int login_read(struct pool *pool, const struct credential *c, struct login *out, struct error *err);
/* Whoever changes a login holds this lock, which lasts as long as the descriptor. */
int logins_lock(const struct folder *keys, struct error *err);
/* Stores the login, and sets `renew_at`. An `expires` of 0 is read from the token itself. */
int login_write(struct pool *pool, const struct folder *keys, const char *agent, struct login login,
                struct error *err);
/* Returns the access token that follows `current`, and asks for one unless another run has. */
const char *login_renew(struct pool *pool, const struct plan *plan, const struct credential *c,
                        const char *current, struct error *err);

/* log_in.c. Runs the agent's own login, with these further arguments, and stores what it leaves.
 * The agent's output goes to the descriptor. */
int log_in(struct pool *pool, struct host_facts *facts, const char *agent, const strings *arguments,
           int output, struct error *err);
