/* [credential NAME]: which are lent to this run, and where each value comes from. */
#include "keys/credential.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "keys/logins.h"
#include "keys/stored_keys.h"
#include "keys/values.h"
#include "plan/writable.h"
#include "policy/lock.h"
#include "policy/values.h"

enum {
    CREDENTIAL_LIMIT = 64,
    URL_LIMIT = 16,
};

struct gathered {
    struct credential credential;
    const char *group, *part;     /* its section, and as in struct stated_value */
    const struct setting *source; /* the last setting that names a source, or NULL */
    bool built_in, by_flag;
};

static bool belongs(const struct setting *setting, const struct gathered *g)
{
    return setting->text && same(setting->group, g->group);
}

static const struct setting *last_of(const struct planner *p, enum key key, struct gathered *g)
{
    const struct setting *last = NULL;
    setting_each (setting, p->policy, key)
        last = belongs(setting, g) ? setting : last;
    if (last && (key == KEY_URL || !g->credential.origin.file))
        g->credential.origin = last->origin;
    g->by_flag |= last && last->origin.layer == LAYER_FLAG;
    return last;
}

static const char *text_of(const struct planner *p, enum key key, struct gathered *g)
{
    const struct setting *setting = last_of(p, key, g);
    return setting ? setting->text : NULL;
}

static const struct stated_value *stated_for(const struct planner *p, enum key key,
                                             const struct gathered *g)
{
    vec_each (stated, &lending_of(p->plan)->stated)
        if (stated->member->key == key && belongs(stated->member, g) && same(stated->part, g->part))
            return stated;
    return NULL;
}

static int choose_source(struct planner *p, struct gathered *g)
{
    static const enum key keys[] = {KEY_FROM_ENV, KEY_FROM_FILE, KEY_FROM_COMMAND, KEY_FROM_LOGIN};
    array_each (key, keys) {
        const struct setting *setting = last_of(p, *key, g);
        if (setting && g->source && same(setting->origin.file, g->source->origin.file))
            return fail(p->err, "%s: [credential %s] has both %s and %s; keep one",
                        origin_text(p->pool, &setting->origin), g->credential.name,
                        key_table[g->source->key].name, key_table[*key].name);
        if (setting && (!g->source || setting->origin.layer >= g->source->origin.layer))
            g->source = setting;
    }
    return 0;
}

/* A later file replaces the list of URLs. */
static void gather_lists(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    const struct setting *last = last_of(p, KEY_URL, g);
    setting_each (url, p->policy, KEY_URL)
        if (belongs(url, g) && same(url->origin.file, last->origin.file))
            vec_push(p->pool, &c->urls, url->text);
    setting_each (method, p->policy, KEY_METHOD)
        if (belongs(method, g) && !strings_contain(&c->methods, method->text))
            vec_push(p->pool, &c->methods, method->text);
}

static int gather(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    const struct setting *refresh = last_of(p, KEY_REFRESH, g);
    c->refresh = refresh ? refresh->number : NO_LIMIT;
    c->from_env = text_of(p, KEY_FROM_ENV, g);
    c->user = text_of(p, KEY_USER, g);
    c->header = c->user ? "Authorization: Basic" : text_of(p, KEY_HEADER, g);
    c->url_variable = text_of(p, KEY_BASE_URL_ENV, g);
    c->authority_env = text_of(p, KEY_AUTHORITY_ENV, g);
    c->placeholder_env = text_of(p, KEY_PLACEHOLDER_ENV, g);
    c->placeholder = text_of(p, KEY_PLACEHOLDER, g);
    /* The placeholder is the same on every run, since agents remember it. */
    c->placeholder = c->placeholder ? c->placeholder : "crewrt-placeholder";
    const struct stated_value *variable = stated_for(p, KEY_FROM_ENV_SETTING, g);
    if (variable && made_of(variable->value, VARIABLE_BYTES))
        c->from_env = c->placeholder_env = variable->value;
    gather_lists(p, g);
    if (choose_source(p, g) < 0)
        return -1;
    const char *origin = origin_text(p->pool, &c->origin);
    if ((!c->urls.count && !text_of(p, KEY_URL_SETTING, g)) || !c->header)
        return fail(p->err, "%s: [credential %s] has no %s; add it", origin, c->name,
                    c->header || !c->urls.count ? "url" : "header, or user");
    if (c->urls.count > URL_LIMIT)
        return fail(p->err, "%s: [credential %s] has more than %d URLs; remove some", origin,
                    c->name, URL_LIMIT);
    c->source_origin = g->source ? g->source->origin : c->origin;
    g->built_in = c->source_origin.layer == LAYER_BUILT_IN;
    return 0;
}

/* Finds the from-file, and hides it even while the credential is off. */
static int locate_file(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    const char *path = text_of(p, KEY_FROM_FILE, g);
    struct resolved at;
    struct stat st;
    if (!path)
        return 0;
    if (path_resolve(p->pool, path, &at, p->err) < 0)
        return -1;
    bool is_pipe = stat(path, &st) == 0 && S_ISFIFO(st.st_mode);
    bool is_descriptor = path_below(path, "/dev") || path_below(path, "/proc");
    if (g->source->key == KEY_FROM_FILE) {
        c->source = is_pipe ? SOURCE_PIPE : SOURCE_FILE;
        c->exposed = at.presence == PATH_FOUND &&
                     (is_descriptor ? !is_pipe : run_could_write(p->pool, p->facts, path));
        c->path = c->exposed ? at.path : path;
    }
    if (is_pipe && at.presence != PATH_FOUND) { /* An anonymous pipe can be read only once. */
        c->refresh = NO_LIMIT;
        return 0;
    }
    return rule_add_path(p, MOUNT_HIDE, RULE_HOST_ONLY, is_descriptor ? at.path : path,
                         c->source_origin);
}

static int read_variable_or_stored(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    const struct caller *caller = p->facts->caller;
    const char *given = c->from_env ? environment_get(&caller->environment, c->from_env) : NULL;
    struct stat st;
    if (given && !(c->value = key_value_from(p->pool, given, strlen(given))))
        return fail(p->err, "%s must hold " KEY_VALUE_FORM, c->from_env);
    if (given && *c->value)
        return 0;
    c->source = SOURCE_STORED;
    c->exposed = true;
    c->path = path_join(p->pool, stored_keys_path(p->pool, caller), c->name);
    if (lstat(c->path, &st) == 0)
        return (c->value = credential_read_file(p->pool, c, p->err)) ? 0 : -1;
    c->lent = false;
    if (g->built_in)
        return 0;
    if (c->from_env)
        return fail(p->err,
                    "%s is empty or not set; put the credential in it, or run crewrt key set %s",
                    c->from_env, c->name);
    return fail(p->err,
                "[credential %s] has no from-env, from-file or from-command; add one, or run "
                "crewrt key set %s",
                c->name, c->name);
}

static int read_login(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    struct login login;
    c->source = SOURCE_LOGIN;
    c->login = g->source->text;
    c->path = login_path(p->pool, p->facts->caller, c->login);
    if (login_read(p->pool, c, &login, p->err) < 0) {
        c->lent = false;
        return g->built_in && p->err->code == ENOENT ? 0 : -1;
    }
    c->value = login.access;
    c->shown = login.shown;
    return 0;
}

/* A built-in credential that the caller does not have is not lent. */
static int find_value(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    const struct stated_value *own = stated_for(p, KEY_FROM_SETTING, g);
    c->lent = true;
    /* The agent's settings outrank the environment, as they do for the agent itself. */
    if (own && (g->built_in || !g->source)) {
        buffer bytes = {(char *)own->value, strlen(own->value)};
        c->source = SOURCE_SETTINGS;
        return (c->value = credential_value(p->pool, &bytes, own->file, p->err)) ? 0 : -1;
    }
    if (c->source == SOURCE_PIPE)
        return 0;
    if (c->source == SOURCE_FILE)
        return (c->value = credential_read_file(p->pool, c, p->err)) ? 0 : -1;
    if (!g->source || g->source->key == KEY_FROM_ENV)
        return read_variable_or_stored(p, g);
    if (g->source->key == KEY_FROM_LOGIN)
        return read_login(p, g);
    c->source = SOURCE_COMMAND;
    if (command_split(p->pool, g->source->text, p->facts->caller->home, &c->command, p->err) < 0)
        return -1;
    return credential_find_program(p->pool, p->facts, &c->command, p->err) ? 0 : -1;
}

static void use_url(struct planner *p, struct credential *c, const char *url)
{
    c->urls = (strings){0};
    vec_push(p->pool, &c->urls, url);
}

/* The agent will call the gateway that its settings name, whatever a variable says. */
static void honour_gateway(struct planner *p, struct credential *c, const struct stated_value *url)
{
    struct setting own = {.text = url->value};
    const struct setting *lock = policy_forbids(p->policy, KEY_URL, NULL);
    struct error err;
    c->lent = !lock && parse_credential_url(p->pool, &own, &err) == 0;
    if (c->lent)
        use_url(p, c, own.text);
    else
        planner_warn(p, "%s names a gateway, which does not get [credential %s]: %s", url->file,
                     c->name, lock ? lock_advice(p->pool, lock, KEY_URL) : err.text);
}

static const char *callers_base_url(const struct planner *p, const char *name)
{
    const char *url = environment_get(&p->facts->caller->environment, name);
    setting_each (setting, p->policy, KEY_ENV_SET) {
        const char *rest = setting->text ? after_prefix(setting->text, name) : NULL;
        url = rest && *rest == '=' ? rest + 1 : url;
    }
    return url && *url ? url : NULL;
}

/* A built-in URL is only a default. While it applies, the agent gets no base URL unless it must,
 * because agents take any base URL for a third party's, and then behave differently. */
static int choose_url(struct planner *p, struct gathered *g, enum network_mode mode)
{
    struct credential *c = &g->credential;
    const struct stated_value *gateway = stated_for(p, KEY_URL_SETTING, g);
    bool is_default = !c->urls.count || c->origin.layer == LAYER_BUILT_IN;
    if (gateway && is_default)
        honour_gateway(p, c, gateway);
    c->lent &= c->urls.count > 0;
    if (!c->lent || !c->url_variable || (gateway && is_default))
        return 0;
    struct setting own = {.text = is_default ? callers_base_url(p, c->url_variable) : NULL};
    const char *usual = *vec_last(&c->urls), *rest = own.text ? after_prefix(own.text, usual) : "";
    bool differs = !rest || (*rest && !same(rest, "/"));
    if (differs && parse_credential_url(p->pool, &own, p->err) < 0)
        return fail_within(p->err, "%s: ", c->url_variable);
    const struct setting *lock = differs ? policy_forbids(p->policy, KEY_URL, NULL) : NULL;
    if (lock)
        return fail(p->err,
                    "%s would open a way out, and %s locks the policy; unset it, or ask the "
                    "admin to set url in [credential %s]",
                    c->url_variable, origin_text(p->pool, &lock->origin), c->name);
    if (is_default && !differs && mode != NETWORK_HOST &&
        last_of(p, KEY_BASE_URL_ENV, g)->origin.layer == LAYER_BUILT_IN)
        return 0;
    use_url(p, c, differs ? own.text : usual);
    c->base_url_env = c->url_variable;
    c->prefix = mode == NETWORK_HOST
                    ? pool_printf(p->pool, "/%s%s", random_word(p->pool), random_word(p->pool))
                    : "";
    return 0;
}

static bool are_in_conflict(const struct credential *a, const struct credential *b)
{
    if (a->url_variable || b->url_variable)
        return a->url_variable && b->url_variable && same(a->url_variable, b->url_variable);
    return a->origin.layer == LAYER_BUILT_IN && b->origin.layer == LAYER_BUILT_IN &&
           same(a->urls.items[0], b->urls.items[0]);
}

static bool is_stored(const struct credential *c)
{
    return c->source == SOURCE_STORED || c->source == SOURCE_LOGIN;
}

/* Two credentials cannot share a base URL's variable. The later one wins, except that a key given
 * for this run beats a key that was stored for a built-in credential. */
static int resolve_conflict(struct planner *p, struct gathered *g)
{
    struct credential *c = &g->credential;
    vec_each (rival, &lending_of(p->plan)->credentials) {
        if (!rival->lent || !c->lent || !are_in_conflict(rival, c))
            continue;
        if (rival->origin.layer != LAYER_BUILT_IN)
            return fail(p->err, "%s: [credential %s] and [credential %s] both use %s; change one",
                        origin_text(p->pool, &c->origin), rival->name, c->name, c->url_variable);
        (g->built_in && is_stored(c) && !is_stored(rival) ? c : rival)->lent = false;
    }
    return 0;
}

static int add_credential(struct planner *p, const char *group, const char *part)
{
    struct lending *lending = lending_of(p->plan);
    enum network_mode mode = network_of(p->plan)->rules.mode;
    const char *name =
        *part ? name_from(p->pool, pool_printf(p->pool, "%s.%s", group, part), ID_MAX) : group;
    struct gathered g = {{.name = name}, group, part};
    struct credential *c = &g.credential;
    if (gather(p, &g) < 0 || locate_file(p, &g) < 0)
        return -1;
    if (!c->urls.count && !stated_for(p, KEY_URL_SETTING, &g))
        return 0;
    if (lending->credentials.count == CREDENTIAL_LIMIT)
        return fail(p->err, "%s: more than %d credentials; remove some",
                    origin_text(p->pool, &c->origin), CREDENTIAL_LIMIT);
    if (mode == NETWORK_NONE && g.by_flag)
        planner_warn(p, "[credential %s] is off, because the network mode is none; use allowlist",
                     name);
    if (mode != NETWORK_NONE && find_value(p, &g) < 0)
        return fail_within(p->err, "%s: ", origin_text(p->pool, &c->source_origin));
    /* A probe must not use up a pipe, open a keyring or renew a login. */
    c->lent &= (c->value && !c->login) || p->facts->purpose != PURPOSE_PROBE;
    if (c->lent && choose_url(p, &g, mode) < 0)
        return -1;
    if (c->lent && mode == NETWORK_HOST && !c->base_url_env) {
        planner_warn(p,
                     "[credential %s] is off, because in network mode host nothing passes "
                     "through crewrt; use public",
                     name);
        c->lent = false;
    }
    c->placeholder_file = last_of(p, KEY_PLACEHOLDER_FILE, &g);
    /* A project may call the same API with a key of its own, which must stay as it is. */
    c->on_demand = c->origin.layer == LAYER_BUILT_IN && (c->placeholder_env || c->placeholder_file);
    if (resolve_conflict(p, &g) < 0)
        return -1;
    vec_push(p->pool, &lending->credentials, *c);
    return 0;
}

/* A section stands for one more credential for each gateway that the * of its url-setting finds. */
static int add_section(struct planner *p, const char *group)
{
    vec_each (stated, &lending_of(p->plan)->stated)
        if (stated->member->key == KEY_URL_SETTING && *stated->part &&
            same(stated->member->group, group) && add_credential(p, group, stated->part) < 0)
            return -1;
    return add_credential(p, group, "");
}

/* Connections to localhost never reach the proxy, so a URL there needs a listener on its port. */
static void listen_on_loopback(struct planner *p, const struct credential *c, uint16_t port)
{
    struct network *net = network_of(p->plan);
    vec_each (other, &net->listeners)
        if (other->inside && other->port == port && other->kind != LISTEN_BY_NAME)
            return;
    vec_push(p->pool, &net->listeners,
             (struct listener){LISTEN_CREDENTIAL, true, port, .credential = c->name,
                               .origin = c->origin});
}

static int plan_route(struct planner *p, const struct credential *c)
{
    struct network *net = network_of(p->plan);
    if (c->authority_env && helper_trust(p, c->authority_env) < 0)
        return -1;
    if (c->base_url_env) {
        if (listener_add_free(p, LISTEN_CREDENTIAL, c->origin) < 0)
            return -1;
        vec_last(&net->listeners)->credential = c->name;
        return 0;
    }
    vec_each (text, &c->urls) {
        struct url url;
        if (url_parse(p->pool, *text, &url, p->err) < 0)
            return -1;
        vec_push(p->pool, &net->lent_to, url.server);
        if (url.tls && !strings_contain(&lending_of(p->plan)->tls_hosts, url.server.name))
            vec_push(p->pool, &lending_of(p->plan)->tls_hosts, url.server.name);
        if (same(url.server.name, "localhost") || same(url.server.name, "127.0.0.1"))
            listen_on_loopback(p, c, url.server.port);
    }
    return 0;
}

int plan_credentials(struct planner *p)
{
    strings names = {0};
    for (enum key key = KEY_FROM_ENV; key <= KEY_PLACEHOLDER_ENV; key++)
        setting_each (setting, p->policy, key) {
            if (!setting->text || strings_contain(&names, setting->group))
                continue;
            vec_push(p->pool, &names, setting->group);
            if (add_section(p, setting->group) < 0)
                return -1;
        }
    vec_each (c, &lending_of(p->plan)->credentials)
        if (c->lent && plan_route(p, c) < 0)
            return -1;
    warn_of_copied_login(p);
    return bundle_add(p);
}
