/* Stores logins, and renews them as RFC 6749 says in its section 6, but in JSON, as the agents do.
 */
#include "keys/logins.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/lock.h"
#include "base/path.h"
#include "base/text.h"
#include "keys/stored_keys.h"
#include "net/helper.h"

#define FORMAT "{ss ss sI sI ss ss ss}"

enum {
    RECORD_LIMIT = 1 << 20,
    MARGIN_SECONDS = 300,
    UNKNOWN_LIFE_SECONDS = 24 * 3600, /* a 401 brings the renewal forward */
    LOCK_TRIES = 3000,
    LOCK_PAUSE_MICROSECONDS = 20000,
};

const char *login_path(struct pool *pool, const struct caller *caller, const char *agent)
{
    return pool_printf(pool, "%s/%s" LOGIN_SUFFIX, stored_keys_path(pool, caller), agent);
}

int login_read(struct pool *pool, const struct credential *c, struct login *out, struct error *err)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, c->path, O_RDONLY | O_NONBLOCK);
    buffer text;
    json_int_t renew_at, expires;
    if (fd < 0 || fd_read_all(pool, fd, RECORD_LIMIT, &text) < 0)
        return fail(err, "cannot read %s: %m; to log in, run crewrt login %s", c->path, c->login);
    json_auto_t *record = json_loads(buffer_text(&text), 0, NULL);
    errno = EINVAL;
    if (json_unpack(record, FORMAT, "access_token", &out->access, "refresh_token", &out->refresh,
                    "renew_at", &renew_at, "expires", &expires, "token_url", &out->token_url,
                    "client_id", &out->client_id, "shown", &out->shown) < 0)
        return fail(err, "%s is damaged; to log in again, run crewrt login %s", c->path, c->login);
    const char **texts[] = {&out->access, &out->refresh, &out->token_url, &out->client_id,
                            &out->shown};
    array_each (each, texts)
        **each = pool_strdup(pool, **each);
    out->renew_at = (time_t)renew_at;
    out->expires = (time_t)expires;
    return 0;
}

int logins_lock(const struct folder *keys, struct error *err)
{
    AUTO_FD int fd = open_direct(keys->fd, "+lock", O_RDWR | O_CREAT);
    for (int tries = 0; fd >= 0 && tries < LOCK_TRIES; tries++) {
        if (byte_lock(fd, F_WRLCK, 0, false) == 0)
            return fd_take(&fd);
        if (errno != EAGAIN && errno != EACCES)
            break;
        (void)usleep(LOCK_PAUSE_MICROSECONDS);
    }
    return fail(err, "cannot lock %s/+lock: %m", keys->path);
}

/* The `exp` of a JSON Web Token, whose second part is JSON in base64url; or 0. */
static time_t expiry_within(struct pool *pool, const char *token)
{
    static const char alphabet[] = LETTERS DIGITS "-_";
    buffer claims = {0};
    unsigned bits = 0, count = 0;
    for (const char *at = strchrnul(token, '.'); *at && *++at && strchr(alphabet, *at);) {
        bits = bits << 6 | (unsigned)(strchr(alphabet, *at) - alphabet);
        if ((count += 6) >= 8)
            buffer_add(pool, &claims, &(char){(char)(bits >> (count -= 8))}, 1);
    }
    json_auto_t *object = json_loads(buffer_text(&claims), 0, NULL);
    return (time_t)json_integer_value(json_object_get(object, "exp"));
}

int login_write(struct pool *pool, const struct folder *keys, const char *agent, struct login login,
                struct error *err)
{
    const char *access =
        login.access ? key_value_from(pool, login.access, strlen(login.access)) : NULL;
    if (!access || !*access || !login.refresh || !*login.refresh)
        return fail(err, "a token is missing, or is not one line of ASCII of at most 8 KiB");
    json_int_t now = time(NULL),
               expires = login.expires ? login.expires : expiry_within(pool, access);
    expires = expires > 0 ? expires : now + UNKNOWN_LIFE_SECONDS;
    json_int_t renew_at = expires - MIN(MAX(expires - now, 0) / 4, MARGIN_SECONDS);
    json_t *record = json_pack(FORMAT, "access_token", access, "refresh_token", login.refresh,
                               "renew_at", renew_at, "expires", expires, "token_url",
                               login.token_url, "client_id", login.client_id, "shown", login.shown);
    if (!record)
        return fail(err, "the login is not UTF-8");
    const char *text = json_line(pool, record, 0),
               *name = pool_printf(pool, "%s" LOGIN_SUFFIX, agent);
    if (stored_write(pool, keys, name, text, strlen(text), err) < 0)
        return -1;
    /* The old refresh token is spent, so the new one must survive a crash. */
    (void)fsync(keys->fd);
    return 0;
}

/* Returns the server's answer. Its text is never repeated, since it could hold a token. */
static json_t *ask_for_tokens(struct pool *pool, const struct plan *plan, const struct login *login,
                              struct error *err)
{
    const char *body =
        json_line(pool,
                  json_pack("{ss ss ss}", "grant_type", "refresh_token", "refresh_token",
                            login->refresh, "client_id", login->client_id),
                  JSON_COMPACT);
    const char *response = helper_request(
        pool, network_of(plan),
        pool_printf(pool,
                    "POST %s HTTP/1.0\r\nUser-Agent: crewrt/" PACKAGE_VERSION "\r\n"
                    "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                    login->token_url, strlen(body), body),
        err);
    if (!response)
        return NULL;
    const char *status = after_prefix(response, "HTTP/1.1 "), *rest = strstr(response, "\r\n\r\n");
    const char *own = rest ? after_prefix(rest, "\r\n\r\ncrewrt: ") : NULL;
    json_t *answer = status && rest && *status == '2' ? json_loads(rest, 0, NULL) : NULL;
    if (answer)
        return answer;
    if (own)
        error_set(err, "%.*s", (int)strcspn(own, "\n"), own);
    else if (status && *status != '2')
        error_set(err, "%s answered %.3s", login->token_url, status);
    else
        error_set(err, "the answer of %s was cut off, or is not JSON", login->token_url);
    return NULL;
}

static int renew(struct pool *pool, const struct plan *plan, const struct credential *c,
                 const char *current, struct login *login, struct error *err)
{
    AUTO_FOLDER struct folder keys = NO_FOLDER;
    if (stored_keys_open(pool, plan->facts->caller, false, &keys, err) < 0)
        return -1;
    AUTO_FD int lock = logins_lock(&keys, err);
    if (lock < 0 || login_read(pool, c, login, err) < 0)
        return -1;
    if (!same(login->access, current))
        return 0;
    /* A refresh token works once, so disk space for its successor is reserved before it is used. */
    AUTO_FD int probe = open_direct(keys.fd, "+room", O_WRONLY | O_CREAT);
    errno = probe < 0 ? errno : posix_fallocate(probe, 0, 4L * KEY_VALUE_LIMIT);
    if (errno)
        return fail(err, "cannot write in %s: %m", keys.path);
    json_auto_t *answer = ask_for_tokens(pool, plan, login, err);
    fd_close(&probe);
    (void)unlinkat(keys.fd, "+room", 0);
    if (!answer)
        return -1;
    const json_t *life = json_object_get(answer, "expires_in");
    const char *refresh = json_field(answer, "refresh_token");
    login->access = json_field(answer, "access_token");
    login->refresh = refresh && *refresh ? refresh : login->refresh;
    login->expires =
        json_is_number(life) ? time(NULL) + (time_t)MIN(MAX(json_number_value(life), 0), 1e8) : 0;
    return login_write(pool, &keys, c->login, *login, err) < 0 ? -1
                                                               : login_read(pool, c, login, err);
}

const char *login_renew(struct pool *pool, const struct plan *plan, const struct credential *c,
                        const char *current, struct error *err)
{
    struct login login;
    if (renew(pool, plan, c, current, &login, err) == 0)
        return login.access;
    error_set(
        err, "cannot renew the login of %s: %s; it is kept, and if this lasts, run crewrt login %s",
        c->login, pool_strdup(pool, err->text), c->login);
    return NULL;
}
