/* The [filesystem] lines of the policy, as rules on real paths. */
#include "plan/planner.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    RULE_LIMIT = 40000 /* with what globs match; the kernel allows 100,000 mounts */
};

static struct rule *push(struct planner *p, struct rule rule)
{
    struct layout *layout = &p->plan->layout;
    rule.order = layout->rules.count;
    vec_push(p->pool, &layout->rules, rule);
    return vec_last(&layout->rules);
}

static void add_links(struct planner *p, enum mount_kind kind, const struct resolved *at,
                      struct origin origin)
{
    vec_each (link, &at->links) {
        struct resolved place = {link->path, .mode = S_IFLNK};
        push(p, (struct rule){kind, RULE_PLUMBING, place, link->target, origin});
    }
}

struct rule *rule_add(struct planner *p, enum mount_kind kind, unsigned flags,
                      const struct resolved *at, struct origin origin)
{
    struct rule rule = {kind, flags, *at, .origin = origin};
    bool narrows = kind_covers(kind) || kind == MOUNT_PIN;
    bool will_exist = at->presence == PATH_FOUND || (flags & RULE_MADE) || kind == MOUNT_HOME;
    if (origin.layer == LAYER_BUILT_IN && origin.line)
        rule.flags |= RULE_BUILT_IN;
    /* The links on the way to what is covered must stay, and those to what is shown must be seen.
     * The home and the roots are both. */
    if (narrows || kind == MOUNT_HOME)
        add_links(p, MOUNT_PIN, at, origin);
    if (will_exist && kind != MOUNT_PRIVATE && (!narrows || (flags & RULE_ROOT)))
        add_links(p, MOUNT_LINK, at, origin);
    /* The command could open a folder that it closed in an earlier run, so all of it is covered. */
    if (narrows && at->blocker && !(flags & (RULE_ROOT | RULE_BUILT_IN)))
        rule.at = (struct resolved){at->blocker, .mode = S_IFDIR};
    return push(p, rule);
}

static int fail_at(struct planner *p, const struct origin *origin)
{
    return fail_within(p->err, "%s: ", origin_text(p->pool, origin));
}

static int check_rule_count(struct planner *p)
{
    if (p->plan->layout.rules.count <= RULE_LIMIT)
        return 0;
    return fail(p->err,
                "the rules name more than 40,000 paths and links; name the folders above them");
}

static int resolve_for_rule(struct planner *p, const char *path, struct resolved *out)
{
    return check_rule_count(p) < 0 ? -1 : path_resolve(p->pool, path, out, p->err);
}

int rule_add_path(struct planner *p, enum mount_kind kind, unsigned flags, const char *path,
                  struct origin origin)
{
    struct resolved at;
    if (resolve_for_rule(p, path, &at) < 0)
        return fail_at(p, &origin);
    rule_add(p, kind, flags, &at, origin);
    return 0;
}

int setting_paths(struct planner *p, const struct setting *setting, bool covers, strings *out)
{
    if (check_rule_count(p) < 0)
        return fail_at(p, &setting->origin);
    return setting_matches(p->pool, p->policy, setting, covers, &p->matches, out, p->err);
}

static int refuse_unreached(struct planner *p, const struct setting *setting, const char *path,
                            const struct resolved *at)
{
    return fail(p->err, "the %s path %s %s", key_table[setting->key].name, path,
                at->presence == PATH_MISSING
                    ? "does not exist; make it, or write -PATH in a policy to skip it"
                    : "lies in a folder that you cannot enter; check its permissions");
}

/* A missing write path is made if it lies in the cache or the data root, and is not a pattern. */
static int add_write(struct planner *p, const struct setting *setting, const char *path,
                     const struct resolved *at)
{
    bool makeable = at->presence == PATH_MISSING && !at->dead_end && !setting->pattern;
    bool in_data_root = path_below(at->path, p->facts->data_root.path) != NULL;
    bool may_be_missing = setting->optional || (setting->pattern && in_data_root);
    if (path_below(at->path, "/proc") || same(at->path, "/dev"))
        return fail(p->err, "%s cannot be written: /proc and /dev are the sandbox's own", path);
    if (makeable && path_below(at->path, p->plan->cache))
        rule_add(p, MOUNT_FOLDER, 0, at, setting->origin);
    else if (makeable && in_data_root)
        rule_add(p, MOUNT_WRITE, RULE_MADE, at, setting->origin);
    else if (at->presence == PATH_FOUND || may_be_missing)
        rule_add(p, MOUNT_WRITE, 0, at, setting->origin);
    else
        return refuse_unreached(p, setting, path, at);
    return 0;
}

static int add_device(struct planner *p, const struct setting *setting, const char *path,
                      const struct resolved *at)
{
    if (at->presence != PATH_FOUND)
        return setting->optional || setting->pattern ? 0 : refuse_unreached(p, setting, path, at);
    if (!path_below(at->path, "/dev") || same(at->path, "/dev"))
        return fail(p->err, "%s leads out of /dev; name the device itself", path);
    rule_add(p, MOUNT_DEVICE, 0, at, setting->origin);
    return 0;
}

static int add_path(struct planner *p, enum mount_kind kind, const struct setting *setting,
                    const char *path)
{
    struct resolved at;
    if (resolve_for_rule(p, path, &at) < 0)
        return -1;
    if (kind == MOUNT_WRITE)
        return add_write(p, setting, path, &at);
    if (kind == MOUNT_DEVICE)
        return add_device(p, setting, path, &at);
    rule_add(p, kind, 0, &at, setting->origin);
    return 0;
}

static int add_setting(struct planner *p, enum mount_kind kind, const struct setting *setting)
{
    strings paths;
    if (setting_paths(p, setting, kind_covers(kind), &paths) < 0)
        return -1;
    vec_each (path, &paths)
        if (add_path(p, kind, setting, *path) < 0)
            return fail_at(p, &setting->origin);
    return 0;
}

int gather_rules(struct planner *p)
{
    static const struct {
        enum key key;
        enum mount_kind kind;
    } keys[] = {{KEY_DENY, MOUNT_HIDE},
                {KEY_PROTECT, MOUNT_PROTECT},
                {KEY_READ, MOUNT_READ},
                {KEY_WRITE, MOUNT_WRITE},
                {KEY_DEVICE, MOUNT_DEVICE}};
    array_each (key, keys)
        setting_each (setting, p->policy, key->key)
            if (add_setting(p, key->kind, setting) < 0)
                return -1;
    return 0;
}
