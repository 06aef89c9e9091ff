/* What the command sees of credentials: placeholders, base URLs, and one bundle of authorities. */
#include "keys/credential.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "plan/writable.h"

#define BY_LENDING BUILT_IN("the run's authority")

static const char *const system_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
};

/* These variables are always set, since they outrank no tool's own setting for authorities. */
static const char *const general_variables[] = {"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"};

/* Resolves a path as the sandbox will: a host's link is followed only if it is shown inside. The
 * last name is never followed, since the host's own file there is a login. */
static const char *place_inside(struct planner *p, const char *path)
{
    strings names = text_split(p->pool, path, '/');
    const char *place = "/";
    vec_each (name, &names) {
        place = path_join(p->pool, place, *name);
        if (same(*name, "..") || (name != vec_last(&names) && read_link(p->pool, AT_FDCWD, place) &&
                                  layout_shows_link(&p->plan->layout, place)))
            place = path_real(p->pool, place);
    }
    return place;
}

static void add_placeholder_file(struct planner *p, const struct credential *c)
{
    const struct setting *file = c->placeholder_file;
    const struct setting *form =
        policy_find(p->policy, KEY_PLACEHOLDER_JSON, file->group, LAYER_FLAG);
    const char *text = c->placeholder;
    const struct resolved at = {place_inside(p, file->text), .mode = S_IFREG};
    if (form && form->text) {
        json_t *whole = allocated(json_loads(c->shown ? c->shown : "{}", 0, NULL));
        json_auto_t *fixed = json_loads(form->text, 0, NULL);
        json_object_update_recursive(whole, fixed);
        text = json_line(p->pool, whole, 0);
    }
    if (layout_access(&p->plan->layout, &at, NULL) == ACCESS_PRIVATE)
        rule_add(p, MOUNT_TEXT, 0, &at, file->origin)->text = text;
    else
        planner_warn(p,
                     "[credential %s] cannot put its placeholder in %s, because a rule shows or "
                     "hides the host's there; remove that rule",
                     c->name, at.path);
    layout_update(p->pool, &p->plan->layout);
}

static bool is_java_store(const char *path)
{
    char start[sizeof(JAVA_STORE_START) - 1];
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && read(fd, start, sizeof(start)) == sizeof(start) &&
           memcmp(start, JAVA_STORE_START, sizeof(start)) == 0;
}

/* A link that a run planted could lead to a store that holds private keys. */
static void add_java_store(struct planner *p, const char *path)
{
    strings *stores = &lending_of(p->plan)->java_stores;
    struct resolved at;
    if (path_resolve(p->pool, path, &at, &(struct error){0}) < 0 || !S_ISREG(at.mode) ||
        strings_contain(stores, at.path) || run_could_write(p->pool, p->facts, path) ||
        !is_java_store(at.path))
        return;
    vec_push(p->pool, stores, at.path);
    rule_add(p, MOUNT_TEXT, 0, &at, BY_LENDING)->text = "";
}

/* Java's stores are replaced, since a variable for them makes Java write to standard error. */
static void add_java_stores(struct planner *p)
{
    const char *home = environment_get(&p->facts->caller->environment, "JAVA_HOME");
    add_java_store(p, "/etc/ssl/certs/java/cacerts");
    add_java_store(p, "/etc/pki/java/cacerts");
    if (home && *home == '/')
        add_java_store(p, path_join(p->pool, path_clean(p->pool, home), "lib/security/cacerts"));
}

/* The bundle covers the system's own, so that a program with no environment finds it too. */
int bundle_add(struct planner *p)
{
    struct lending *lending = lending_of(p->plan);
    struct resolved at = {0};
    if (!lending->tls_hosts.count)
        return 0;
    array_each (path, system_bundles)
        if (!S_ISREG(at.mode) && path_resolve(p->pool, *path, &at, p->err) < 0)
            return -1;
    if (!S_ISREG(at.mode))
        at = (struct resolved){"/run/crewrt/authorities.pem", .mode = S_IFREG};
    lending->bundle = at.path;
    rule_add(p, MOUNT_TEXT, 0, &at, BY_LENDING)->text = "";
    add_java_stores(p);
    return 0;
}

static void add_authorities(struct planner *p, const char *path)
{
    strings *files = &lending_of(p->plan)->authorities;
    if (path && !strings_contain(files, path))
        vec_push(p->pool, files, path);
}

/* An agent's own key is no reason to override what the user has set for git, npm or pip. */
static void point_at_bundle(struct planner *p)
{
    struct lending *lending = lending_of(p->plan);
    strings names = {0};
    bool for_tools = false;
    vec_each (c, &lending->credentials)
        for_tools |= c->lent && !c->prefix && c->origin.layer != LAYER_BUILT_IN;
    array_each (name, general_variables)
        vec_push(p->pool, &names, *name);
    setting_each (name, p->policy, KEY_ENV_AUTHORITIES)
        if ((for_tools || variable_value(p, name->text)) && !strings_contain(&names, name->text))
            vec_push(p->pool, &names, name->text);
    vec_each (c, &lending->credentials)
        if (c->lent && c->authority_env && !strings_contain(&names, c->authority_env))
            vec_push(p->pool, &names, c->authority_env);
    add_authorities(p, lending->bundle);
    vec_each (name, &names) {
        add_authorities(p, environment_get(&p->facts->caller->environment, *name));
        add_authorities(p, variable_value(p, *name));
        variable_put(p, *name, lending->bundle, BY_LENDING);
    }
}

/* The real value never goes in, even when a rule would keep it or the credential is off. */
int plan_credential_variables(struct planner *p)
{
    const struct lending *lending = lending_of(p->plan);
    vec_each (c, &lending->credentials) {
        const char *real =
            c->from_env ? environment_get(&p->facts->caller->environment, c->from_env) : NULL;
        const char *passed = real ? variable_value(p, c->from_env) : NULL;
        if (passed && same(passed, real))
            variable_put(p, c->from_env, NULL, c->origin);
    }
    vec_each (c, &lending->credentials)
        if (c->lent && c->placeholder_env)
            variable_put(p, c->placeholder_env, c->placeholder, c->origin);
    vec_each (c, &lending->credentials)
        if (c->lent && c->placeholder_file)
            add_placeholder_file(p, c);
    vec_each (c, &lending->credentials)
        vec_each (listener, &network_of(p->plan)->listeners)
            if (c->base_url_env && listener->credential == c->name)
                variable_put(
                    p, c->base_url_env,
                    pool_printf(p->pool, "http://127.0.0.1:%u%s", listener->port, c->prefix),
                    c->origin)
                    ->confidential = *c->prefix;
    if (lending->bundle)
        point_at_bundle(p);
    return 0;
}
