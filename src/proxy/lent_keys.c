/* Holds the credentials. A credential with several URLs has an entry for each. */
#include "proxy/lent_keys.h"

#include <stdlib.h>

#include "base/text.h"
#include "proxy/journal.h"
#include "proxy/message.h"

static bool set_value(struct lent_key *key, const char *value)
{
    if (strlen(value) > KEY_VALUE_LIMIT || !header_is_valid(key->header, value))
        return false;
    free(key->value);
    key->value = allocated(strdup(value));
    return true;
}

static strings read_texts(const json_t *list)
{
    strings texts = {0};
    for (size_t i = 0; json_is_string(json_array_get(list, i)); i++)
        vec_push(&proxy.pool, &texts, json_string_value(json_array_get(list, i)));
    return texts;
}

static int read_key(json_t *object, struct lent_key *key, struct error *err)
{
    const char *url, *header, *value;
    if (json_unpack(object, "{ss ss ss ss ss s?b s?b}", "name", &key->name, "url", &url, "header",
                    &header, "value", &value, "placeholder", &key->placeholder, "on_demand",
                    &key->on_demand, "renewable", &key->renewable) < 0)
        return fail(err, "a credential is incomplete");
    if (url_parse(&proxy.pool, url, &key->url, err) < 0)
        return fail_within(err, "credential %s: ", key->name);
    while (has_suffix(key->url.path, "/"))
        key->url.path = pool_strndup(&proxy.pool, key->url.path, strlen(key->url.path) - 1);
    char *scheme = pool_strdup(&proxy.pool, header);
    key->header = text_trim(strsep(&scheme, ":"));
    key->scheme = scheme ? text_trim(scheme) : "";
    key->prefix = json_field(object, "prefix");
    key->user = json_field(object, "user");
    key->methods = read_texts(json_object_get(object, "methods"));
    if (header_is_valid(key->header, key->scheme) && set_value(key, value))
        return 0;
    return fail(err, "credential %s: its header or its value cannot be sent in HTTP", key->name);
}

int lent_keys_read(json_t *lending, struct error *err)
{
    const json_t *keys = json_object_get(lending, "keys");
    proxy.identity = json_field(lending, "identity");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        vec_push(&proxy.pool, &proxy.keys, (struct service){LISTEN_CREDENTIAL});
        if (read_key(json_array_get(keys, i), &vec_last(&proxy.keys)->credential, err) < 0)
            return -1;
    }
    strings scrubbed = read_texts(json_object_get(lending, "scrubbed"));
    struct host server;
    vec_each (entry, &scrubbed)
        if (host_parse(&proxy.pool, *entry, &server, &(struct error){0}) == 0)
            vec_push(&proxy.pool, &proxy.scrubbed, (struct scrubbed_host){server});
    return 0;
}

const struct service *lent_key_named(const char *name, uint16_t port)
{
    const struct service *found = NULL;
    vec_each (key, &proxy.keys)
        if (same(key->credential.name, name) &&
            (key->credential.prefix || key->credential.url.server.port == port))
            found = key;
    return found;
}

void lent_keys_renew(char *assignment)
{
    const char *name = strsep(&assignment, "=");
    vec_each (service, &proxy.keys) {
        struct lent_key *key = &service->credential;
        if (!same(key->name, name))
            continue;
        key->is_final = same(key->value, assignment) || !set_value(key, assignment);
        key->version += !key->is_final;
    }
}

bool lent_key_may_recover(const struct lent_key *key, unsigned version)
{
    if (!key->renewable)
        return false;
    if (version != key->version)
        return true;
    journal_report(HELPER_KEY_REFUSED, NULL, key->name);
    return !key->is_final;
}

bool lent_keys_have_name(const char *name)
{
    vec_each (key, &proxy.keys)
        if (!key->credential.prefix && same(key->credential.url.server.name, name))
            return true;
    return false;
}

static bool is_on(const struct lent_key *key, const struct host *server)
{
    return !key->prefix && key->url.server.port == server->port &&
           same(key->url.server.name, server->name);
}

const struct lent_key *lent_key_on(const struct host *server)
{
    vec_each (key, &proxy.keys)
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
    const char *value = key->value;
    if (key->user) {
        const char *login = pool_printf(&pool, "%s:%s", key->user, value);
        value = header_base64(&pool, login, strlen(login));
    }
    evbuffer_add_printf(out, "%s: %s%s%s\r\n", key->header, key->scheme, *key->scheme ? " " : "",
                        value);
}

void report_tokenless(const struct url *url, unsigned status)
{
    const struct host *server = &url->server;
    vec_each (host, &proxy.scrubbed) {
        bool *told = status ? &host->told_refusal : &host->told_tunnel;
        if (*told || !same(host->server.name, server->name) ||
            (host->server.port && host->server.port != server->port))
            continue;
        journal_report(status ? HELPER_UNAUTHORIZED : HELPER_TUNNELLED, server,
                       url->tls ? "https" : "http");
        *told = true;
    }
}
