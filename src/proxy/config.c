/* Reads the helper's configuration. */
#include "proxy/proxy.h"

#include <unistd.h>

#include "proxy/lent_keys.h"
#include "proxy/upstream.h"

struct proxy proxy = {.launcher = -1, .sockets = -1, .log = -1};

static int read_entries(const json_t *list, hosts *out, struct error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *text = json_string_value(json_array_get(list, i));
        struct host entry;
        if (host_parse_entry(&proxy.pool, text ? text : "", &entry, err) < 0)
            return -1;
        vec_push(&proxy.pool, out, entry);
    }
    return 0;
}

int config_read(struct error *err)
{
    proxy.launcher = STDOUT_FILENO;
    /* Jansson's message would quote the text, which holds secrets. The tree is kept for good. */
    json_t *root = lseek(STDIN_FILENO, 0, SEEK_SET) < 0 ? NULL : json_loadf(stdin, 0, NULL);
    int mode;
    if (json_unpack(root, "{si}", "mode", &mode) < 0 || mode < NETWORK_NONE || mode > NETWORK_HOST)
        return fail(err, "it is started by crewrt run, not by hand");
    proxy.rules.mode = (enum network_mode)mode;
    proxy.rules.audit = json_is_true(json_object_get(root, "audit"));
    proxy.run = json_field(root, "run");
    proxy.locked = json_field(root, "locked");
    proxy.loopback_locked = json_field(root, "loopback_locked");
    upstream_read(json_object_get(root, "upstream"));
    if (read_entries(json_object_get(root, "allow"), &proxy.rules.allow, err) < 0 ||
        read_entries(json_object_get(root, "deny"), &proxy.rules.deny, err) < 0)
        return -1;
    return lent_keys_read(json_object_get(root, "lending"), err);
}
