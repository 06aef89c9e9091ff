/* Holds the credentials. One with several URLs is here once for each. */
#include "proxy/lent_keys.h"

#include "base/text.h"
#include "proxy/journal.h"
#include "proxy/message.h"

static bool set_value(const struct lent_key *key, const char *value)
{
    if (strlen(value) > KEY_VALUE_LIMIT || !header_is_valid(key->header, value))
        return false;
    memcpy(key->value->text, value, strlen(value) + 1);
    return true;
}

static strings read_texts(struct pool *pool, const json_t *list)
{
    strings texts = {0};
    for (size_t i = 0; json_is_string(json_array_get(list, i)); i++)
        vec_push(pool, &texts, pool_strdup(pool, json_string_value(json_array_get(list, i))));
    return texts;
}

static int read_key(struct pool *pool, json_t *object, struct lent_key *out, struct error *err)
{
    const char *name, *url, *header, *value, *placeholder;
    const char *prefix = json_field(object, "prefix"), *user = json_field(object, "user");
    if (json_unpack(object, "{ss ss ss ss ss}", "name", &name, "url", &url, "header", &header,
                    "value", &value, "placeholder", &placeholder) < 0)
        return fail(err, "a credential is incomplete");
    if (url_parse(pool, url, &out->url, err) < 0)
        return fail_within(err, "credential %s: ", name);
    while (has_suffix(out->url.path, "/"))
        out->url.path = pool_strndup(pool, out->url.path, strlen(out->url.path) - 1);
    char *scheme = pool_strdup(pool, header);
    out->header = text_trim(strsep(&scheme, ":"));
    out->scheme = scheme ? text_trim(scheme) : "";
    out->name = pool_strdup(pool, name);
    out->placeholder = pool_strdup(pool, placeholder);
    out->prefix = prefix ? pool_strdup(pool, prefix) : NULL;
    out->user = user ? pool_strdup(pool, user) : NULL;
    out->methods = read_texts(pool, json_object_get(object, "methods"));
    out->value = pool_alloc(pool, sizeof(*out->value));
    out->on_demand = json_is_true(json_object_get(object, "on_demand"));
    out->renewable = json_is_true(json_object_get(object, "renewable"));
    if (!header_is_valid(out->header, out->scheme) || !set_value(out, value))
        return fail(err, "credential %s: its header or its value cannot be sent in HTTP", name);
    return 0;
}

int lent_keys_read(struct pool *pool, json_t *lending, struct config *config, struct error *err)
{
    const json_t *keys = json_object_get(lending, "keys");
    config->identity = json_field(lending, "identity");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        struct service key = {.kind = LISTEN_CREDENTIAL, .fd = -1};
        if (read_key(pool, json_array_get(keys, i), &key.credential, err) < 0)
            return -1;
        vec_push(pool, &config->keys, key);
    }
    strings scrubbed = read_texts(pool, json_object_get(lending, "scrubbed"));
    vec_each (entry, &scrubbed) {
        struct scrubbed_host host = {0};
        if (host_parse(pool, *entry, &host.server, &(struct error){0}) == 0)
            vec_push(pool, &config->scrubbed, host);
    }
    return 0;
}

void lent_keys_attach(const struct config *config, const char *name, struct service *listener)
{
    vec_each (key, &config->keys)
        if (same(key->credential.name, name) &&
            (key->credential.prefix || key->credential.url.server.port == listener->port))
            listener->credential = key->credential;
}

void lent_keys_renew(const struct config *config, char *assignment)
{
    const char *name = strsep(&assignment, "=");
    vec_each (service, &config->keys) {
        const struct lent_key *key = &service->credential;
        if (!same(key->name, name))
            continue;
        key->value->is_final = same(key->value->text, assignment) || !set_value(key, assignment);
        key->value->version += !key->value->is_final;
    }
}

bool lent_key_may_recover(const struct proxy *proxy, const struct lent_key *key, unsigned version)
{
    if (!key->renewable)
        return false;
    if (version != key->value->version)
        return true;
    journal_report(proxy->journal, HELPER_KEY_REFUSED, NULL, key->name);
    return !key->value->is_final;
}

bool lent_keys_have_name(const struct config *config, const char *name)
{
    vec_each (key, &config->keys)
        if (!key->credential.prefix && same(key->credential.url.server.name, name))
            return true;
    return false;
}

static bool is_on(const struct lent_key *key, const struct host *server)
{
    return !key->prefix && key->url.server.port == server->port &&
           same(key->url.server.name, server->name);
}

const struct lent_key *lent_key_on(const struct config *config, const struct host *server)
{
    vec_each (key, &config->keys)
        if (is_on(&key->credential, server))
            return &key->credential;
    return NULL;
}

bool lent_key_covers(const struct lent_key *key, const struct url *url)
{
    const char *rest = after_prefix(url->path, key->url.path);
    return is_on(key, &url->server) && key->url.tls == url->tls && rest && strchr("/?", *rest);
}

bool lent_key_takes(const struct lent_key *key, const char *method)
{
    return !key->methods.count || strings_contain(&key->methods, method);
}

void lent_key_write(const struct lent_key *key, struct evbuffer *out)
{
    AUTO_POOL struct pool pool = {0};
    const char *value = key->value->text;
    if (key->user) {
        const char *login = pool_printf(&pool, "%s:%s", key->user, value);
        value = header_base64(&pool, login, strlen(login));
    }
    evbuffer_add_printf(out, "%s: %s%s%s\r\n", key->header, key->scheme, *key->scheme ? " " : "",
                        value);
}

void report_tokenless(struct proxy *proxy, const struct url *url, unsigned status)
{
    const struct host *server = &url->server;
    vec_each (host, &proxy->config.scrubbed) {
        bool *told = status ? &host->told_refusal : &host->told_tunnel;
        if (*told || !same(host->server.name, server->name) ||
            (host->server.port && host->server.port != server->port))
            continue;
        journal_report(proxy->journal, status ? HELPER_UNAUTHORIZED : HELPER_TUNNELLED, server,
                       url->tls ? "https" : "http");
        *told = true;
    }
}
