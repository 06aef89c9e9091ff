/* From rules to mounts: sort parents first, let the rules on each path settle on one, and drop it
 * if it changes nothing in the mount that it lies in. So a re-allow under a write path is dropped,
 * and never makes the cache read-only again. */
#include "plan/planner.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

#define UNDER_WRITE "it lies in a write path, which stays writable"
#define NOT_THERE "it does not exist"

struct decider {
    struct pool *pool;
    struct layout *layout;
    size_t top; /* the mount that the current path lies in */
};

/* The rules on one path. */
struct group {
    struct rule *first, *end;
    bool made; /* missing now, but `run` makes it or something under it */
};

const char *mount_kind_name(enum mount_kind kind)
{
    static const char *const names[] = {
        [MOUNT_PROC] = "proc",       [MOUNT_DEV] = "dev",       [MOUNT_PTS] = "pts",
        [MOUNT_HIDE] = "deny",       [MOUNT_TEXT] = "file",     [MOUNT_CACHE] = "cache",
        [MOUNT_WRITE] = "write",     [MOUNT_DEVICE] = "device", [MOUNT_MIRROR] = "mirror",
        [MOUNT_READ] = "read",       [MOUNT_HOME] = "home",     [MOUNT_TEMP] = "tmp",
        [MOUNT_PROTECT] = "protect", [MOUNT_LINK] = "link",     [MOUNT_FOLDER] = "folder",
        [MOUNT_PIN] = "pin",
    };
    return names[kind];
}

enum access mount_access(const struct mount *mount)
{
    switch (mount->kind) {
    case MOUNT_CACHE:
    case MOUNT_WRITE:
    case MOUNT_DEVICE:
        return ACCESS_WRITE;
    case MOUNT_HOME:
    case MOUNT_TEMP:
    case MOUNT_PROC:
    case MOUNT_PTS:
        return ACCESS_PRIVATE;
    case MOUNT_HIDE:
    case MOUNT_DEV:
        return ACCESS_NONE;
    default:
        return ACCESS_READ;
    }
}

static bool is_mounted(enum mount_kind kind)
{
    return kind < MOUNT_LINK;
}

/* Whether the host's files at the same paths are what is seen in it. */
static bool shows_host(const struct mount *mount)
{
    return mount->kind == MOUNT_READ || mount->kind == MOUNT_WRITE || mount->kind == MOUNT_DEVICE ||
           (mount->kind == MOUNT_PROTECT && mount->source);
}

/* Whether it has contents of its own, which only the sandbox can see. */
static bool has_own_files(const struct mount *mount)
{
    return mount->kind == MOUNT_CACHE || mount->kind == MOUNT_HOME || mount->kind == MOUNT_PROC ||
           (mount->kind == MOUNT_PROTECT && !mount->source);
}

static int by_path(const void *a, const void *b)
{
    const struct rule *x = a, *y = b;
    int order = path_compare(x->at.path, y->at.path);
    if (order)
        return order;
    if (x->kind != y->kind)
        return x->kind < y->kind ? -1 : 1;
    return x->order < y->order ? 1 : -1; /* the later line is the one to name */
}

static bool is_grant(const struct rule *rule)
{
    return rule->kind == MOUNT_READ || rule->kind == MOUNT_WRITE;
}

static bool exists(const struct rule *rule, const struct group *group)
{
    return rule->at.presence == PATH_FOUND || group->made;
}

/* A root stays hidden unless the private home hides it. Anyone else's grant lifts a default. */
static struct rule *winner(const struct group *group)
{
    struct rule *own = NULL, *best = NULL;
    bool granted = false;
    for (struct rule *rule = group->first; rule < group->end; rule++) {
        granted |=
            is_grant(rule) && !(rule->flags & (RULE_YIELDS | RULE_WITHHELD)) && exists(rule, group);
        if (!own && (rule->kind == MOUNT_HOME || rule->kind == MOUNT_TEMP))
            own = rule;
    }
    for (struct rule *rule = group->first; rule < group->end; rule++) {
        bool weak = rule->kind == MOUNT_HIDE && (rule->flags & RULE_YIELDS);
        if (rule->kind == MOUNT_PROTECT || rule->kind == MOUNT_PIN || (rule->flags & RULE_WITHHELD))
            continue;
        if (rule->kind == MOUNT_HIDE && !weak && !(rule->flags & RULE_ROOT))
            return rule;
        if (!best && (rule->flags & RULE_ROOT))
            best = own ? own : rule;
        bool yields =
            weak ? granted || own
                 : is_grant(rule) && (!exists(rule, group) || (own && (rule->flags & RULE_YIELDS)));
        if (!best && !yields)
            best = rule;
    }
    return best;
}

/* Why the rule would change nothing inside `in`, or NULL. */
static const char *needless(const struct rule *rule, const struct group *group,
                            const struct mount *in)
{
    bool writable = in->kind == MOUNT_WRITE || in->kind == MOUNT_CACHE;
    bool late = has_own_files(in) && !(rule->flags & (RULE_YIELDS | RULE_ROOT | RULE_HOST_ONLY));
    switch (rule->kind) {
    case MOUNT_HIDE:
        if (mount_access(in) == ACCESS_NONE)
            return "it is already hidden";
        return exists(rule, group) || late ? NULL : NOT_THERE;
    case MOUNT_PROTECT:
        if (in->kind == MOUNT_WRITE)
            return exists(rule, group) ? NULL : NOT_THERE;
        return late && in->kind != MOUNT_PROTECT ? NULL : "it is not writable on the host anyway";
    case MOUNT_READ:
    case MOUNT_WRITE:
        if (writable)
            return rule->kind == MOUNT_READ ? UNDER_WRITE : "it is already writable";
        if (in->kind == MOUNT_PROC || in->kind == MOUNT_DEV || in->kind == MOUNT_PTS)
            return "/proc and /dev are the sandbox's own; for a device, write device = PATH";
        return rule->kind == MOUNT_READ && (shows_host(in) || in->kind == MOUNT_PROTECT)
                   ? "it is already readable"
                   : NULL;
    case MOUNT_LINK:
        return shows_host(in) || writable || in->kind == MOUNT_PROC ? "it is already there" : NULL;
    case MOUNT_FOLDER:
        return mount_access(in) < ACCESS_PRIVATE ? "it is not writable" : NULL;
    default:
        return NULL;
    }
}

static struct mount *top_of(struct decider *d)
{
    return &d->layout->mounts.items[d->top];
}

/* Pins the folders from the top mount down to `path`, and `path` itself if `mode` is given. Paths
 * come sorted, so a folder that is pinned already lies above the last pin. */
static void pin(struct decider *d, const char *path, mode_t mode)
{
    struct mount *in = top_of(d);
    const char *below = path_below(path, in->path);
    if (in->kind != MOUNT_WRITE && in->kind != MOUNT_CACHE && in->kind != MOUNT_HOME)
        return;
    for (const char *end = below; *end;) {
        end = strchrnul(end + 1, '/');
        if (!*end && !mode)
            break;
        const char *part = pool_strndup(d->pool, below, (size_t)(end - below));
        if (!in->pins.count || !path_below(vec_last(&in->pins)->path, part))
            vec_push(d->pool, &in->pins,
                     (struct pin){part, *end || S_ISDIR(mode), in->kind != MOUNT_WRITE});
    }
}

static void add_mount(struct decider *d, const struct rule *rule, const struct group *group)
{
    const struct mount *in = top_of(d);
    bool covers = rule->kind == MOUNT_HIDE || rule->kind == MOUNT_PROTECT;
    bool is_folder = S_ISDIR(rule->at.mode) || (!rule->at.mode && rule->kind != MOUNT_TEXT);
    struct mount mount = {rule->kind,         rule->at.path,
                          .text = rule->text, .is_folder = is_folder,
                          .parent = d->top,   .rule = rule};
    if (rule->kind == MOUNT_HOME)
        mount.source = rule->text;
    else if (rule->kind == MOUNT_PROTECT ? in->kind == MOUNT_WRITE
                                         : rule->kind >= MOUNT_CACHE && rule->kind <= MOUNT_READ &&
                                               rule->kind != MOUNT_MIRROR)
        mount.source = rule->text ? rule->text : rule->at.path;
    if (is_grant(rule) && is_folder) {
        mount.device = rule->at.device;
        mount.inode = rule->at.inode;
    }
    mount.optional =
        covers ? has_own_files(in) &&
                     (rule->kind == MOUNT_PROTECT || !exists(rule, group) || in->kind == MOUNT_PROC)
               : in->kind == MOUNT_MIRROR && (rule->flags & RULE_PLUMBING) && is_grant(rule);
    mount.guarded = covers && (is_folder ? in->kind == MOUNT_WRITE : shows_host(in));
    if (covers && (in->kind != MOUNT_HOME || !(rule->flags & (RULE_YIELDS | RULE_ROOT))))
        pin(d, mount.path, 0);
    vec_push(d->pool, &d->layout->mounts, mount);
    if (is_mounted(mount.kind))
        d->top = d->layout->mounts.count - 1;
}

/* On its own path a protect turns a write into a read-only bind, with nothing writable beneath. */
static void protect_top(struct decider *d, struct rule *rule, const struct group *group)
{
    struct mount *top = top_of(d);
    if (top->kind == MOUNT_WRITE && same(top->path, rule->at.path)) {
        top->kind = MOUNT_PROTECT;
        top->guarded = shows_host(&d->layout->mounts.items[top->parent]);
        top->rule = rule;
    } else if (!(rule->skipped = needless(rule, group, top))) {
        add_mount(d, rule, group);
    }
}

static void decide_group(struct decider *d, const struct group *group)
{
    const char *path = group->first->at.path;
    while (!path_below(path, top_of(d)->path))
        d->top = top_of(d)->parent;

    struct rule *best = winner(group);
    if (best && !(best->skipped = needless(best, group, top_of(d))))
        add_mount(d, best, group);
    for (struct rule *rule = group->first; rule < group->end; rule++) {
        if (rule == best || (rule->flags & RULE_WITHHELD))
            continue;
        rule->skipped = NULL;
        if (rule->kind == MOUNT_PROTECT)
            protect_top(d, rule, group);
        else if (rule->kind == MOUNT_PIN && top_of(d)->kind == MOUNT_WRITE)
            pin(d, path, rule->at.mode);
        else
            rule->skipped = exists(rule, group) ? "another rule on this path wins" : NOT_THERE;
        if ((rule->flags & RULE_ABSENT) && !exists(rule, group) && top_of(d)->kind == MOUNT_WRITE &&
            (!d->layout->absent.count || !path_below(path, *vec_last(&d->layout->absent))))
            vec_push(d->pool, &d->layout->absent, path);
    }
}

void layout_decide(struct pool *pool, struct layout *layout)
{
    static const struct rule host = {MOUNT_READ, .at = {"/"},
                                     .origin = {LAYER_BUILT_IN, "default", 0}};
    struct decider d = {pool, layout, 0};
    layout->mounts = (__typeof__(layout->mounts)){0};
    layout->absent = (strings){0};
    vec_push(pool, &layout->mounts,
             (struct mount){MOUNT_READ, "/", "/", .is_folder = true, .rule = &host});
    vec_sort(&layout->rules, by_path);

    struct rule *end = layout->rules.items + layout->rules.count, *made = layout->rules.items;
    for (struct group group = {.end = layout->rules.items}; group.end < end;) {
        group.first = group.end;
        while (group.end < end && same(group.end->at.path, group.first->at.path))
            group.end++;
        while (made < end &&
               (made < group.first || (made->flags & (RULE_MADE | RULE_WITHHELD)) != RULE_MADE))
            made++;
        group.made = made < end && path_below(made->at.path, group.first->at.path);
        decide_group(&d, &group);
    }
}

/* The index of the last row that sorts at or before the path. */
static size_t row_before(const struct layout *layout, const char *path)
{
    size_t low = 0, high = layout->mounts.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(path_compare(layout->mounts.items[middle].path, path) <= 0 ? &low : &high) = middle;
    }
    return low;
}

const struct mount *layout_mount_at(const struct layout *layout, const char *path)
{
    const struct mount *mount = &layout->mounts.items[row_before(layout, path)];
    while (!is_mounted(mount->kind) || !path_below(path, mount->path))
        mount = &layout->mounts.items[mount->parent];
    return mount;
}

enum access layout_access(const struct layout *layout, const struct resolved *path,
                          const struct mount **decided_by)
{
    const char *reached = path->path;
    vec_each (link, &path->links) {
        const struct mount *row = &layout->mounts.items[row_before(layout, link->path)];
        const struct mount *in = layout_mount_at(layout, link->path);
        if (!shows_host(in) && in->kind != MOUNT_CACHE &&
            !(row->kind == MOUNT_LINK && same(row->path, link->path))) {
            reached = link->path; /* the link is not there inside */
            break;
        }
    }
    const struct mount *mount = layout_mount_at(layout, reached);
    if (decided_by)
        *decided_by = mount;
    return mount_access(mount);
}
