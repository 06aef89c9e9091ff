/* A grant is planned, its sockets are opened and it is logged before any of it takes effect, so
 * that a refusal leaves the run as it was, and nothing is open that the log does not show. */
#include "steer/grant.h"

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "git/guard.h"
#include "net/network.h"
#include "net/values.h"
#include "plan/writable.h"
#include "records/audit.h"
#include "records/home_points.h"
#include "records/registration.h"

struct grant {
    struct pool *pool;
    struct helper *helper;
    const struct plan *plan;
    struct error *err;
    settings flags;
    struct plan wider;
    VEC(int) sockets; /* of the listeners that `wider` adds */
};

const char *grant_flag(enum key key)
{
    static const char *const flags[KEY_COUNT] = {
        [KEY_NET_ALLOW] = "--allow-host", [KEY_NET_FORWARD] = "--forward",
        [KEY_NET_PUBLISH] = "--publish",  [KEY_READ] = "--read",
        [KEY_WRITE] = "--write",
    };
    return flags[key];
}

static int read_flags(struct grant *g, const json_t *request)
{
    const json_t *list = json_object_get(request, "flags");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_field(json_array_get(list, i), "key");
        const char *value = json_field(json_array_get(list, i), "value");
        for (enum key key = 0; name && value && key < KEY_COUNT; key++)
            if (grant_flag(key) && same(name, key_name(g->pool, key)))
                vec_push(g->pool, &g->flags,
                         (struct setting){key, .raw = pool_strdup(g->pool, value), .literal = true,
                                          .origin = {grant_flag(key), LAYER_FLAG, 0}});
        if (g->flags.count == i)
            return fail(g->err, "the run's crewrt is too old for that; start it again");
    }
    return 0;
}

static struct listener *added_listener(const struct grant *g, size_t number)
{
    return &network_of(&g->wider)->listeners.items[network_of(g->plan)->listeners.count + number];
}

static int open_sockets(struct grant *g)
{
    const struct network *before = network_of(g->plan), *after = network_of(&g->wider);
    size_t count = after->listeners.count - before->listeners.count;
    if ((count || after->rules.allow.count > before->rules.allow.count) &&
        helper_require(g->helper, g->err) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        int fd = ports_listen(g->helper, added_listener(g, i), g->err);
        if (fd < 0)
            return -1;
        vec_push(g->pool, &g->sockets, fd);
    }
    return 0;
}

static int write_log(const struct grant *g)
{
    AUTO_FD int log = log_create(g->pool, &registration_of(g->helper->launch)->record, g->err);
    if (log < 0)
        return -1;
    vec_each (flag, &g->flags) {
        const char *key = key_name(g->pool, flag->key);
        if (audit_event(g->plan->facts, "grant", json_pack("{so}", "grant", audit_setting(flag)),
                        g->err) < 0)
            return -1;
        json_t *line = json_pack("{ss ss ss so ss so}", "time", format_time(g->pool, time(NULL)),
                                 "verdict", "granted", "via", "grant", "reason",
                                 json_text(pool_printf(g->pool, "%s = %s", key, flag->text)), "key",
                                 key, "value", json_text(flag->text));
        if (json_write(log, allocated(line), JSON_COMPACT) < 0)
            return fail(g->err, "cannot write the grant to the run's log: %m; free space in %s",
                        g->helper->launch->state.path);
    }
    return 0;
}

static int show_paths(const struct grant *g)
{
    struct launch *l = g->helper->launch;
    const struct new_rows added = {&g->wider, g->plan->layout.mounts.count, l->view};
    const struct mount *rows = g->wider.layout.mounts.items;
    size_t count = g->wider.layout.mounts.count;
    for (size_t i = added.first; i < count; i++)
        if (rows[i].kind == MOUNT_WRITE &&
            writable_record(g->pool, &l->state, rows[i].source, g->err) < 0)
            return -1;
    if (added.first < count && g->wider.home_source)
        home_points_renew(&g->wider, false);
    if (added.first < count && child_call(show_rows, &added) < 0)
        return fail(g->err, "cannot show all of the paths: %m; try again, or start the run with "
                            "that flag");
    for (size_t i = added.first; i < count; i++)
        if (rows[i].guarded)
            guard_add_row(l, &rows[i]);
    return 0;
}

static void audit_refused(const struct grant *g)
{
    json_t *flags = allocated(json_array());
    struct error ignored;
    vec_each (flag, &g->flags)
        json_array_append_new(flags, audit_setting(flag));
    (void)audit_event(g->plan->facts, "grant-refused",
                      json_pack("{so so}", "reason", json_text(g->err->text), "flags", flags),
                      &ignored);
}

static int open_network(const struct grant *g)
{
    const hosts *allow = &network_of(&g->wider)->rules.allow;
    for (size_t i = network_of(g->plan)->rules.allow.count; i < allow->count; i++)
        if (ports_add_entry(g->helper, &allow->items[i], g->err) < 0)
            return -1;
    for (size_t i = 0; i < g->sockets.count; i++) {
        if (ports_add_listener(g->helper, added_listener(g, i), g->sockets.items[i], g->err) < 0)
            return -1;
        ports_note(g->helper, added_listener(g, i));
    }
    return 0;
}

/* A port that was published before counts too, so that a repeated grant still gets its address. */
static void add_published(const struct grant *g, struct port_map map, json_t *list)
{
    for (unsigned i = 0; i <= map.more; i++) {
        const struct listener *latest = NULL;
        vec_each (listener, &g->helper->published)
            if (listener->leads_to == map.inner + i &&
                (!map.outer || listener->port == map.outer + i))
                latest = listener;
        if (latest)
            json_array_append_new(list, port_json(latest));
    }
}

static json_t *answer_for(const struct grant *g)
{
    json_t *granted = allocated(json_array()), *ports = allocated(json_array());
    vec_each (flag, &g->flags) {
        json_array_append_new(granted, json_pack("{ss so}", "key", key_name(g->pool, flag->key),
                                                 "value", json_text(flag->text)));
        if (flag->key == KEY_NET_PUBLISH)
            add_published(g, port_map_of(flag), ports);
    }
    return allocated(json_pack("{ss so so so}", "run", g->plan->run, "granted", granted, "ports",
                               ports, "warnings", json_texts(&g->wider.warnings)));
}

/* Copies the plan with the real published ports in place of 0, so that a forward that would lead
 * back to one is detected. */
static void copy_plan_for_grants(struct launch *l, struct plan *granted)
{
    const struct listener *published = helper_of(l)->published.items;
    *granted = plan_copy(l->pool, l->plan);
    vec_each (listener, &network_of(granted)->listeners)
        if (listener->kind == LISTEN_PUBLISH)
            *listener = *published++;
}

json_t *grants_give(struct launch *l, const json_t *request, struct error *err)
{
    struct plan *granted = launch_part(l, &steer_feature);
    struct grant g = {l->pool, helper_of(l), granted, err};
    if (!granted->facts)
        copy_plan_for_grants(l, granted);
    bool given = read_flags(&g, request) == 0 &&
                 plan_grant(g.pool, g.plan, &g.flags, &g.wider, err) == 0 &&
                 open_sockets(&g) == 0 && write_log(&g) == 0 && show_paths(&g) == 0;
    /* A mount cannot be taken back, so the plan must know of it even if the helper has just died.
     */
    bool has_new_rows = given && g.wider.layout.mounts.count > granted->layout.mounts.count;
    given = given && open_network(&g) == 0;
    if (!given && has_new_rows) {
        granted->layout = g.wider.layout;
        error_prefix(err, "the paths are granted, but not the rest: ");
    }
    vec_each (fd, &g.sockets)
        fd_close(fd);
    if (!given) {
        audit_refused(&g);
        return NULL;
    }
    *granted = g.wider;
    json_t *answer = answer_for(&g);
    report_event("granted", json_copy(answer));
    return answer;
}
