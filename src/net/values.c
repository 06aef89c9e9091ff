/* Reads entries and ports, and expands lists of hosts. */
#include "net/values.h"

#include "base/text.h"
#include "net/hosts.h"
#include "policy/values.h"

enum {
    ENTRY_LIMIT = 100000
};

static int parse_host(struct pool *pool, struct setting *setting, struct error *err)
{
    struct host host;
    if (*setting->text == '@' && setting->key == KEY_LIST_HOST)
        return fail(err, "a list cannot hold another; write an allow for each of them");
    if (*setting->text == '@' && !name_is_valid(setting->text + 1))
        return fail(err, "write @NAME, with no port, for the list in [hosts NAME]");
    /* Every run reads the built-in lists and few use them, so they are not parsed here. */
    if (*setting->text == '@' ||
        (setting->key == KEY_LIST_HOST && setting->origin.layer == LAYER_BUILT_IN))
        return 0;
    if (host_parse_entry(pool, setting->text, &host, err) < 0)
        return -1;
    setting->text = host_format(pool, &host);
    return 0;
}

static int parse_port_map(struct pool *pool, struct setting *setting, struct error *err)
{
    bool publish = setting->key == KEY_NET_PUBLISH;
    char *inner = pool_strdup(pool, setting->text);
    const char *outer = strsep(&inner, ":");
    bool any = publish && inner && same(outer, "0");
    struct port_map map = {0};
    uint16_t more_outside = 0;
    if (!ports_parse(inner ? inner : outer, &map.inner, &map.more) ||
        (!any && !ports_parse(outer, &map.outer, &more_outside)))
        return fail(err,
                    "write PORT or HOSTPORT:PORT, each from 1 to 65535 or a range such as "
                    "3000-3010%s",
                    publish ? ", or 0:PORT for a free port of the host" : "");
    if (!any && more_outside != map.more)
        return fail(err, "give as many of the host's ports as inner ones, as in "
                         "4000-4010:3000-3010");
    if (map.more >= PORT_LIMIT)
        return fail(err, "a run can have %d different ports; give a shorter range", PORT_LIMIT);
    setting->number = (uint64_t)map.more << 32 | (uint64_t)map.outer << 16 | map.inner;
    setting->text = ports_format(pool, map.inner, map.more);
    if (publish || map.outer != map.inner)
        setting->text =
            pool_printf(pool, "%s:%s", ports_format(pool, map.outer, more_outside), setting->text);
    return 0;
}

/* `number` is 1 for a URL, and 0 for "none" and "environment". */
static int parse_upstream(struct pool *pool, struct setting *setting, struct error *err)
{
    setting->number = keyword_index("none|off|no|false|environment", setting->text) < 0;
    struct url url;
    return setting->number ? url_parse_upstream(pool, setting->text, &url, err) : 0;
}

int net_parse(struct pool *pool, struct setting *setting, struct error *err)
{
    static value_parser *const parsers[KEY_COUNT] = {
        [KEY_NET_ALLOW] = parse_host,       [KEY_NET_DENY] = parse_host,
        [KEY_LIST_HOST] = parse_host,       [KEY_NET_FORWARD] = parse_port_map,
        [KEY_NET_PUBLISH] = parse_port_map, [KEY_NET_UPSTREAM] = parse_upstream,
    };
    return parsers[setting->key] ? parsers[setting->key](pool, setting, err) : 0;
}

struct port_map port_map_of(const struct setting *setting)
{
    return (struct port_map){(uint16_t)(setting->number >> 16), (uint16_t)setting->number,
                             (uint16_t)(setting->number >> 32)};
}

/* An admin's line sees only the admin's members of a list, or a user could get round a lock. */
static bool is_seen_by(const struct setting *member, const struct setting *line)
{
    return member->text &&
           (line->origin.layer > LAYER_ADMIN || member->origin.layer <= LAYER_ADMIN);
}

static int fail_unknown(struct pool *pool, const struct policy *policy, const struct setting *line,
                        struct error *err)
{
    strings names = {0};
    setting_each (member, policy, KEY_LIST_HOST)
        if (is_seen_by(member, line) && !strings_contain(&names, member->group))
            vec_push(pool, &names, member->group);
    return fail(err, "%s: there is no list %s; write its host lines under [hosts %s]%s%s",
                origin_text(pool, &line->origin), line->text, line->text + 1,
                names.count ? ", or choose from @" : "", text_join(pool, &names, ", @"));
}

/* The list that has a built-in agent's name holds the hosts that its policies allow. */
static void add_agent_hosts(struct pool *pool, const struct policy *policy,
                            const struct setting *line, settings *out)
{
    vec_each (file, &policy->files.list) {
        bool is_its = false;
        vec_each (match, &file->settings)
            is_its |= match->key == KEY_MATCH_COMMAND && same(match->raw, line->text + 1);
        vec_each (allow, &file->settings)
            if (is_its && file->layer == LAYER_BUILT_IN && allow->key == KEY_NET_ALLOW &&
                !strpbrk(allow->raw, "$@"))
                vec_push(pool, out,
                         (struct setting){line->key, .raw = allow->raw, .literal = true,
                                          .origin = line->origin, .text = allow->raw});
    }
}

static int add_members(struct pool *pool, const struct policy *policy, const struct setting *line,
                       settings *out, struct error *err)
{
    size_t before = out->count;
    add_agent_hosts(pool, policy, line, out);
    setting_each (member, policy, KEY_LIST_HOST)
        if (is_seen_by(member, line) && same(member->group, line->text + 1)) {
            vec_push(pool, out, *line);
            vec_last(out)->raw = vec_last(out)->text = member->text;
            vec_last(out)->literal = true;
        }
    if (out->count > ENTRY_LIMIT)
        return fail(err, "%s: the lists come to more than 100,000 entries; name each only once",
                    origin_text(pool, &line->origin));
    return out->count > before ? 0 : fail_unknown(pool, policy, line, err);
}

int net_expand_lists(struct pool *pool, struct policy *policy, struct error *err)
{
    static const enum key keys[] = {KEY_NET_ALLOW, KEY_NET_DENY};
    if (policy->stage != STAGE_RULES)
        return 0;
    array_each (key, keys) {
        settings expanded = {0};
        setting_each (line, policy, *key) {
            if (!line->text || *line->text != '@')
                vec_push(pool, &expanded, *line);
            else if (add_members(pool, policy, line, &expanded, err) < 0)
                return -1;
        }
        policy->values[*key] = expanded;
    }
    return 0;
}
