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

int config_read(struct pool *pool, struct config *config, struct error *err)
{
    *config = (struct config){.launcher = STDOUT_FILENO, .sockets = -1};
    /* Jansson's message would quote the text, which holds secrets. The tree is kept for good. */
    json_t *root = lseek(STDIN_FILENO, 0, SEEK_SET) < 0 ? NULL : json_loadf(stdin, 0, NULL);
    int mode;
    if (json_unpack(root, "{si}", "mode", &mode) < 0 || mode < NETWORK_NONE || mode > NETWORK_HOST)
        return fail(err, "it is started by crewrt run, not by hand");
    config->rules.mode = (enum network_mode)mode;
    config->rules.audit = json_is_true(json_object_get(root, "audit"));
    config->run = json_field(root, "run");
    config->locked = json_field(root, "locked");
    config->loopback_locked = json_field(root, "loopback_locked");
    const json_t *upstream = json_object_get(root, "upstream");
    config->http = upstream_parse(pool, json_field(upstream, "http"));
    config->https = upstream_parse(pool, json_field(upstream, "https"));
    config->no_proxy = upstream_parse_exceptions(pool, json_field(upstream, "no_proxy"));
    if (read_entries(pool, json_object_get(root, "allow"), &config->rules.allow, err) < 0 ||
        read_entries(pool, json_object_get(root, "deny"), &config->rules.deny, err) < 0)
        return -1;
    return lent_keys_read(pool, json_object_get(root, "lending"), config, err);
}
