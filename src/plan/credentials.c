/* [credential NAME]: each is read here, outside, and gets a listener of its own. */
#include "plan/planner.h"

#include "base/fd.h"
#include "base/text.h"
#include "policy/values.h"

enum {
    VALUE_LIMIT = 8192,
    CREDENTIAL_LIMIT = 64,
};

struct draft {
    struct credential credential;
    const struct setting *source; /* the later of from-env and from-file */
    bool built_in, by_flag;
};

static const char *text_of(const struct planner *p, enum key key, struct draft *draft)
{
    const struct setting *setting = policy_find(p->policy, key, draft->credential.name, LAYER_FLAG);
    if (!setting)
        return NULL;
    draft->by_flag |= setting->origin.layer == LAYER_FLAG;
    if (key == KEY_URL || !draft->credential.origin.file)
        draft->credential.origin = setting->origin;
    if ((key == KEY_FROM_ENV || key == KEY_FROM_FILE) &&
        (!draft->source || setting->origin.layer >= draft->source->origin.layer))
        draft->source = setting;
    return setting->text;
}

static int gather(struct planner *p, struct draft *draft)
{
    struct credential *c = &draft->credential;
    const struct setting *from_env = policy_find(p->policy, KEY_FROM_ENV, c->name, LAYER_FLAG);
    c->from_env = text_of(p, KEY_FROM_ENV, draft);
    c->from_file = text_of(p, KEY_FROM_FILE, draft);
    c->url = text_of(p, KEY_URL, draft);
    c->header = text_of(p, KEY_HEADER, draft);
    c->base_url_env = text_of(p, KEY_BASE_URL_ENV, draft);
    c->placeholder_env = text_of(p, KEY_PLACEHOLDER_ENV, draft);
    const char *lacking = !draft->source     ? "from-env or from-file"
                          : !c->url          ? "url"
                          : !c->header       ? "header"
                          : !c->base_url_env ? "base-url-env"
                                             : NULL;
    const char *origin = origin_text(p->pool, &c->origin);
    if (lacking)
        return fail(p->err, "%s: [credential %s] has no %s; add it", origin, c->name, lacking);
    if (from_env && draft->source != from_env &&
        same(from_env->origin.file, draft->source->origin.file))
        return fail(p->err, "%s: [credential %s] has both from-env and from-file; keep one", origin,
                    c->name);
    draft->built_in = draft->source->origin.layer == LAYER_BUILT_IN;
    return 0;
}

static bool is_ascii_line(const char *text)
{
    for (const char *byte = text; *byte; byte++)
        if (*byte < ' ' || *byte > '~')
            return false;
    return strlen(text) <= VALUE_LIMIT;
}

/* Leaves the value NULL for a built-in credential that the caller does not have. */
static int read_value(struct planner *p, struct draft *draft)
{
    const char *origin = origin_text(p->pool, &draft->source->origin);
    const char *source = draft->source->text;
    bool in_file = draft->source->key == KEY_FROM_FILE;
    const char *value = in_file ? read_file(p->pool, AT_FDCWD, source, VALUE_LIMIT)
                                : environment_get(&p->facts->caller->environment, source);
    if (!value && in_file)
        return fail(p->err,
                    "%s: cannot read the credential in %s: %m; it must be a file of at most 8 KiB",
                    origin, source);
    /* A NUL, as in UTF-16, would cut it short. */
    struct stat st;
    bool cut = in_file && stat(source, &st) == 0 && st.st_size > (off_t)strlen(value);
    value = value ? value : "";
    value = text_trim(pool_strdup(p->pool, after_prefix(value, "\ufeff") ? value + 3 : value));
    if (cut || !is_ascii_line(value))
        return fail(p->err,
                    "%s: %s must hold the credential alone: one line of ASCII, at most 8 KiB",
                    origin, source);
    if (!*value && !draft->built_in)
        return fail(p->err, "%s: %s is empty or not set; put the credential in it", origin, source);
    draft->credential.value = *value ? value : NULL;
    return 0;
}

/* A built-in URL is only a default: the caller's own base URL comes first. */
static int honour_base_url(struct planner *p, struct credential *c)
{
    struct setting own = {.text = environment_get(&p->facts->caller->environment, c->base_url_env)};
    setting_each (setting, p->policy, KEY_ENV_SET) {
        const char *rest = after_prefix(setting->text, c->base_url_env);
        own.text = rest && *rest == '=' ? rest + 1 : own.text;
    }
    if (c->origin.layer != LAYER_BUILT_IN || !own.text || !*own.text)
        return 0;
    if (parse_url(p->pool, &own, p->err) < 0)
        return fail_within(p->err, "%s: ", c->base_url_env);
    if (p->policy->lock && !same(own.text, c->url))
        return fail(p->err,
                    "%s would open a way out, and %s locks the policy; unset it, or ask the "
                    "admin to set url in [credential %s]",
                    c->base_url_env, origin_text(p->pool, &p->policy->lock->origin), c->name);
    c->url = own.text;
    return 0;
}

static struct credential *rival_of(struct network *net, const struct credential *c)
{
    vec_each (other, &net->credentials)
        if (other->value && same(other->base_url_env, c->base_url_env))
            return other;
    return NULL;
}

static int add_credential(struct planner *p, const char *name)
{
    struct network *net = &p->plan->network;
    struct draft draft = {{.name = name, .prefix = ""}};
    struct credential *c = &draft.credential;
    if (gather(p, &draft) < 0 ||
        (c->from_file &&
         rule_add_path(p, MOUNT_HIDE, RULE_HOST_ONLY, c->from_file, draft.source->origin) < 0))
        return -1;
    if (net->rules.mode == NETWORK_NONE && draft.by_flag)
        planner_warn(p, "[credential %s] is off, because the network mode is none; use allowlist",
                     name);
    if (net->rules.mode != NETWORK_NONE &&
        (read_value(p, &draft) < 0 || (c->value && honour_base_url(p, c) < 0)))
        return -1;
    if (net->rules.mode == NETWORK_HOST)
        c->prefix = pool_printf(p->pool, "/%s%s", random_word(p->pool), random_word(p->pool));
    /* One variable holds one URL: the later credential has it. */
    struct credential *rival = c->value ? rival_of(net, c) : NULL;
    if (rival && rival->origin.layer != LAYER_BUILT_IN)
        return fail(p->err, "%s: [credential %s] and [credential %s] both use %s; change one",
                    origin_text(p->pool, &c->origin), rival->name, name, c->base_url_env);
    if (rival)
        rival->value = NULL;
    vec_push(p->pool, &net->credentials, *c);
    return 0;
}

int plan_credentials(struct planner *p)
{
    strings names = {0};
    for (enum key key = KEY_FROM_ENV; key <= KEY_PLACEHOLDER_ENV; key++)
        setting_each (setting, p->policy, key) {
            if (strings_contain(&names, setting->group))
                continue;
            vec_push(p->pool, &names, setting->group);
            if (names.count > CREDENTIAL_LIMIT)
                return fail(p->err, "%s: more than %d credentials; remove some",
                            origin_text(p->pool, &setting->origin), CREDENTIAL_LIMIT);
            if (add_credential(p, setting->group) < 0)
                return -1;
        }
    vec_each (credential, &p->plan->network.credentials) {
        if (!credential->value)
            continue;
        if (listener_add_free(p, LISTEN_CREDENTIAL, credential->origin) < 0)
            return -1;
        vec_last(&p->plan->network.listeners)->credential = credential;
    }
    return 0;
}
