/* An agent's own login, which home.login names. crewrt never reads or copies one. */
#include "keys/credential.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

static bool exists(const char *path)
{
    struct stat st;
    return lstat(path, &st) == 0;
}

static const char *login_in(struct planner *p, const char *home)
{
    setting_each (login, p->policy, KEY_HOME_LOGIN)
        if (home && login->text && exists(path_join(p->pool, home, login->text)))
            return path_join(p->pool, home, login->text);
    return NULL;
}

/* The agent's own credentials, unless it has been lent a key. */
static strings unused_keys(struct planner *p)
{
    strings names = {0};
    vec_each (c, &lending_of(p->plan)->credentials) {
        if (c->lent && (c->base_url_env || c->origin.layer == LAYER_BUILT_IN))
            return (strings){0};
        if (c->origin.layer == LAYER_BUILT_IN && c->from_env && !c->value)
            vec_push(p->pool, &names, pool_printf(p->pool, "%s (for %s)", c->name, c->from_env));
    }
    return names;
}

void logins_check(struct planner *p)
{
    struct plan *plan = p->plan;
    const char *copied = login_in(p, plan->skeleton);
    if (copied)
        planner_warn(p,
                     "the skeleton holds the login %s; its refresh token works once, so one copy "
                     "will log the others out; remove it, and use crewrt key set",
                     copied);
    strings names = unused_keys(p);
    if (!names.count || copied || network_of(plan)->rules.mode == NETWORK_NONE ||
        p->facts->purpose != PURPOSE_RUN || login_in(p, plan->home_source))
        return;
    lending_of(plan)->is_first_run = !plan->home_source || !exists(plan->home_source);
    lending_of(plan)->key_advice = pool_printf(
        p->pool, "%s has no key and no login here; give every repo one with crewrt key set %s",
        p->facts->agent, text_join(p->pool, &names, " or "));
}
