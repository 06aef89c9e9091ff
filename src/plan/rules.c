/* The [filesystem] lines of the policy, as rules on real paths. */
#include "plan/planner.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/glob.h"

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

struct rule *rule_add(struct planner *p, enum mount_kind kind, unsigned flags,
                      const struct resolved *at, struct origin origin)
{
    bool covers = kind == MOUNT_HIDE || kind == MOUNT_PROTECT || kind == MOUNT_PIN;
    /* A path that is shown needs its links to be seen; one that is covered, to stay. */
    vec_each (link, &at->links) {
        struct rule rule = {
            MOUNT_PIN, RULE_PLUMBING, {link->path, .mode = S_IFLNK}, link->target, origin};
        if (covers)
            push(p, rule);
        rule.kind = MOUNT_LINK;
        if ((!covers || (flags & RULE_ROOT)) &&
            (at->presence == PATH_FOUND || (flags & RULE_MADE) || kind == MOUNT_HOME))
            push(p, rule);
    }
    struct rule rule = {kind, flags, *at, .origin = origin};
    if (origin.layer == LAYER_BUILT_IN && origin.line)
        rule.flags |= RULE_YIELDS;
    /* The command could open a folder that it closed in an earlier run, so all of it is covered. */
    if (covers && at->presence == PATH_BLOCKED && at->blocker &&
        !(flags & (RULE_ROOT | RULE_YIELDS)))
        rule.at = (struct resolved){at->blocker, .mode = S_IFDIR};
    return push(p, rule);
}

int rule_add_path(struct planner *p, enum mount_kind kind, unsigned flags, const char *path,
                  struct origin origin)
{
    struct resolved at;
    if (p->plan->layout.rules.count > RULE_LIMIT)
        return fail(p->err,
                    "%s: the rules name more than 40,000 paths; name the folders above them",
                    origin_text(p->pool, &origin));
    if (path_resolve(p->pool, path, &at, p->err) < 0)
        return fail_within(p->err, "%s: ", origin_text(p->pool, &origin));
    rule_add(p, kind, flags, &at, origin);
    return 0;
}

int setting_paths(struct planner *p, const struct setting *setting, bool covers, strings *out)
{
    struct glob_result found = {0};
    struct stat st;
    if (setting->pattern && glob_expand(p->pool, setting->pattern, &found, p->err) < 0)
        return fail_within(p->err, "%s: ", origin_text(p->pool, &setting->origin));
    if (covers)
        vec_each (folder, &found.closed)
            vec_push(p->pool, &found.matches, *folder);
    if (!found.matches.count || lstat(setting->text, &st) == 0)
        vec_push(p->pool, &found.matches, setting->text);
    *out = found.matches;
    return 0;
}

/* A write path that is missing is made, in the cache or the data root, or else refused. */
static int add_grant(struct planner *p, enum mount_kind kind, const struct setting *setting,
                     const char *path)
{
    struct resolved at;
    const char *origin = origin_text(p->pool, &setting->origin);
    if (path_resolve(p->pool, path, &at, p->err) < 0)
        return fail_within(p->err, "%s: ", origin);
    bool missing = at.presence == PATH_MISSING,
         makeable = missing && kind == MOUNT_WRITE && !setting->pattern;
    unsigned flags = 0;
    if (makeable && path_below(at.path, p->plan->cache))
        kind = MOUNT_FOLDER;
    else if (missing && kind == MOUNT_WRITE && path_below(at.path, p->site->data_root.path))
        flags = makeable ? RULE_MADE : 0;
    else if (at.presence != PATH_FOUND && !setting->optional &&
             !(kind == MOUNT_DEVICE && setting->pattern))
        return fail(p->err, "%s: the %s path %s %s", origin, key_table[setting->key].name, path,
                    missing ? "does not exist; make it, or write -PATH in a policy to skip it"
                            : "lies in a folder that you cannot enter; check its permissions");
    else if (kind == MOUNT_WRITE && (path_below(at.path, "/proc") || same(at.path, "/dev")))
        return fail(p->err, "%s: %s cannot be written: /proc and /dev are the sandbox's own",
                    origin, path);
    else if (kind == MOUNT_DEVICE && at.presence != PATH_FOUND)
        return 0;
    else if (kind == MOUNT_DEVICE && (!path_below(at.path, "/dev") || same(at.path, "/dev")))
        return fail(p->err, "%s: %s leads out of /dev; name the device itself", origin, path);
    rule_add(p, kind, flags, &at, setting->origin);
    return 0;
}

int plan_rules(struct planner *p)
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
        setting_each (setting, p->policy, key->key) {
            bool must_exist = key->kind == MOUNT_WRITE || key->kind == MOUNT_DEVICE;
            strings paths;
            if (setting_paths(p, setting, key->kind == MOUNT_HIDE || key->kind == MOUNT_PROTECT,
                              &paths) < 0)
                return -1;
            vec_each (path, &paths)
                if (must_exist ? add_grant(p, key->kind, setting, *path)
                               : rule_add_path(p, key->kind, 0, *path, setting->origin))
                    return -1;
        }
    return 0;
}
