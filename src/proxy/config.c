/* Reads the helper's configuration. */
#include "proxy/config.h"

#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "proxy/lent_keys.h"
#include "proxy/upstream.h"

static int read_entries(struct pool *pool, const json_t *list, hosts *out, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        struct host entry;
        if (host_parse_entry(pool, text ? text : "", &entry, err) < 0)
            return -1;
        vec_push(pool, out, entry);
    }
    return 0;
}

static int read_listener(struct pool *pool, json_t *object, struct config *config,
                         struct error *err)
{
    int kind, fd, port = 0;
    if (json_unpack(object, "{si si s?i}", "kind", &kind, "fd", &fd, "port", &port) < 0 ||
        kind < LISTEN_PROXY || kind > LISTEN_CREDENTIAL || port < 0 || port > UINT16_MAX)
        return fail(err, "a listener is malformed");
    struct service listener = {.kind = (enum listener_kind)kind, .fd = fd, .port = (uint16_t)port};
    if (kind == LISTEN_CREDENTIAL &&
        lent_keys_attach(config, json_field(object, "credential"), &listener, err) < 0)
        return -1;
    vec_push(pool, &config->listeners, listener);
    return 0;
}

static int read_object(struct pool *pool, json_t *root, struct config *config, struct error *err)
{
    int mode;
    json_t *allow, *deny, *listeners;
    if (json_unpack(root, "{si si si si so so so}", "reports", &config->reports, "log",
                    &config->log, "sockets", &config->sockets, "mode", &mode, "allow", &allow,
                    "deny", &deny, "listeners", &listeners) < 0 ||
        mode < NETWORK_NONE || mode > NETWORK_HOST || !json_is_array(deny))
        return fail(err, "its configuration is malformed");
    config->rules.mode = (enum network_mode)mode;
    if (read_entries(pool, allow, &config->rules.allow, err) < 0 ||
        read_entries(pool, deny, &config->rules.deny, err) < 0)
        return -1;
    if (lent_keys_read(pool, json_object_get(root, "lending"), config, err) < 0)
        return -1;
    const char *run = json_field(root, "run"), *locked = json_field(root, "locked");
    config->run = pool_strdup(pool, run ? run : "RUN");
    config->locked = locked ? pool_strdup(pool, locked) : NULL;
    locked = json_field(root, "loopback_locked");
    config->loopback_locked = locked ? pool_strdup(pool, locked) : NULL;
    config->rules.audit = json_is_true(json_object_get(root, "audit"));
    config->additions = (int)json_integer_value(json_object_get(root, "additions"));
    const json_t *upstream = json_object_get(root, "upstream");
    config->http = upstream_parse(pool, json_field(upstream, "http"));
    config->https = upstream_parse(pool, json_field(upstream, "https"));
    config->no_proxy = upstream_parse_exceptions(pool, json_field(upstream, "no_proxy"));
    for (size_t i = 0; i < json_array_size(listeners); i++)
        if (read_listener(pool, json_array_get(listeners, i), config, err) < 0)
            return -1;
    return 0;
}

int config_read(struct pool *pool, struct config *config, struct error *err)
{
    *config = (struct config){.log = -1, .reports = -1, .sockets = -1};
    /* Jansson's message would quote the text, which holds secrets. */
    json_t *root = lseek(STDIN_FILENO, 0, SEEK_SET) < 0 ? NULL : json_loadf(stdin, 0, NULL);
    if (!root)
        return fail(err, "it is started by crewrt run, not by hand");
    int result = read_object(pool, root, config, err);
    json_decref(root);
    return result;
}
