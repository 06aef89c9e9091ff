/* From rules to mounts. The rules are sorted, parents first, and taken one path at a time:
 *
 *  1. The rules on the path settle on one winner.
 *  2. It is dropped if it would change nothing in the mount that it lies in. So a re-allow under a
 *     write path is dropped, and never makes the cache read-only again.
 *  3. A protect is no rival. It makes read-only whatever the first two steps left there.
 *  4. The folders above whatever takes access away are pinned, so that no rename can free it. */
#include "plan/layout.h"

#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "plan/planner.h"

#define NOT_THERE "it does not exist"

struct decider {
    struct pool *pool;
    struct layout *layout;
    size_t top;               /* the mount that the current path lies in */
    struct rule *first, *end; /* the rules on the current path */
    bool made;                /* `run` makes the path, or something under it */
    const char *granted;      /* the highest path at or above it that someone's own rule shows */
};

static struct mount *top_of(const struct decider *d)
{
    return &d->layout->mounts.items[d->top];
}

static enum mount_kind backing_kind(const struct decider *d)
{
    return mount_backing(d->layout, top_of(d))->kind;
}

static bool exists(const struct decider *d, const struct rule *rule)
{
    return rule->at.presence == PATH_FOUND || d->made;
}

static bool is_read_or_write(enum mount_kind kind)
{
    return kind == MOUNT_READ || kind == MOUNT_WRITE;
}

static bool is_private(enum mount_kind kind)
{
    return kind == MOUNT_HOME || kind == MOUNT_TEMP;
}

/* Whether such a mount has files that the planner cannot see. */
static bool has_own_files(enum mount_kind kind)
{
    return kind == MOUNT_CACHE || kind == MOUNT_HOME || kind == MOUNT_PRIVATE || kind == MOUNT_PROC;
}

/* Step 1: choose the rule that wins on the path. */

/* The first rule of each sort on a path. */
struct rivals {
    struct rule *deny, *grant; /* not built in */
    struct rule *shown;        /* a read that is built in */
    struct rule *root, *private;
    struct rule *copy; /* the strongest */
};

/* What someone wrote beats what is built in, and among equals, what shows least of the host. */
static int strength(const struct rule *rule)
{
    return (rule->flags & RULE_BUILT_IN ? 0 : 4) + (rule->flags & RULE_SCRUBBED ? 1 : 0) +
           (rule->kind == MOUNT_HIDE ? 3 : rule->kind == MOUNT_PRIVATE);
}

static struct rivals find_rivals(const struct decider *d)
{
    struct rivals found = {0};
    for (struct rule *rule = d->end; rule-- > d->first;) {
        bool firm = !(rule->flags & (RULE_BUILT_IN | RULE_WITHHELD));
        if (rule->flags & RULE_ROOT)
            found.root = rule;
        else if (is_private(rule->kind))
            found.private = rule;
        else if (firm && rule->kind == MOUNT_HIDE)
            found.deny = rule;
        else if (firm && is_read_or_write(rule->kind) && exists(d, rule))
            found.grant = rule;
        else if (rule->kind == MOUNT_READ && !(rule->flags & RULE_WITHHELD) && exists(d, rule))
            found.shown = rule;
        else if (rule->kind == MOUNT_PRIVATE && !(rule->flags & RULE_WITHHELD) && exists(d, rule) &&
                 (!found.copy || strength(rule) >= strength(found.copy)))
            found.copy = rule;
    }
    return found;
}

static bool is_overruled(const struct decider *d, const struct rule *rule,
                         const struct rivals *rivals)
{
    if (rule->kind == MOUNT_PROTECT || rule->kind == MOUNT_PIN || (rule->flags & RULE_WITHHELD))
        return true;
    if (rule->kind == MOUNT_PRIVATE)
        return rule != rivals->copy || rivals->private;
    if (rivals->copy && strength(rivals->copy) > strength(rule) &&
        (rule->kind == MOUNT_HIDE || is_read_or_write(rule->kind)))
        return true;
    if ((rule->flags & RULE_BESIDE) && (d->granted || rivals->shown))
        return true;
    if ((rule->flags & RULE_HOST_CACHE) && top_of(d)->kind != MOUNT_READ &&
        !mount_is_overlay(top_of(d)))
        return true;
    if (rule->flags & RULE_SYSTEM)
        return rivals->grant || rivals->private || !exists(d, rule);
    if (rule->kind == MOUNT_HIDE) /* winner() has already taken any other deny */
        return rivals->grant || rivals->private;
    if (is_read_or_write(rule->kind))
        return !exists(d, rule) || (rivals->private && (rule->flags & RULE_BUILT_IN));
    return false;
}

/* A private folder hides a root as well as a deny does. Otherwise the kinds' order decides. */
static struct rule *winner(struct decider *d)
{
    struct rivals rivals = find_rivals(d);
    if (d->granted && !path_below(d->first->at.path, d->granted))
        d->granted = NULL;
    if (!d->granted && rivals.grant)
        d->granted = rivals.grant->at.path;
    if (rivals.deny)
        return rivals.deny;
    if (rivals.root)
        return rivals.private ? rivals.private : rivals.root;
    for (struct rule *rule = d->first; rule < d->end; rule++)
        if (!is_overruled(d, rule, &rivals))
            return rule;
    return NULL;
}

/* Step 2: drop needless rules. Each needless_ function says why a rule changes nothing, or NULL. */

/* Someone's own deny or protect also holds for the sandbox's file at that path, if there is one. */
static bool covers_own_file(const struct decider *d, const struct rule *rule)
{
    return has_own_files(backing_kind(d)) &&
           !(rule->flags & (RULE_BUILT_IN | RULE_ROOT | RULE_HOST_ONLY));
}

static const char *needless_deny(const struct decider *d, const struct rule *rule)
{
    if (!exists(d, rule) && !covers_own_file(d, rule))
        return NOT_THERE;
    if (rule->flags & RULE_GIT) /* without an empty stand-in, git would see a deletion */
        return NULL;
    return mount_access(top_of(d)) == ACCESS_NONE ? "it is already hidden" : NULL;
}

static const char *needless_protect(const struct decider *d, const struct rule *rule)
{
    enum mount_kind in = top_of(d)->kind;
    if (rule->flags & RULE_LEADING)
        return in == MOUNT_HOME ? NULL : "it does not lie in the private home";
    if (in == MOUNT_WRITE)
        return exists(d, rule) ? NULL : NOT_THERE;
    if (in != MOUNT_PROTECT && covers_own_file(d, rule))
        return NULL;
    return "it is not writable on the host anyway";
}

static bool is_visible(const struct decider *d)
{
    return mount_shows_host(top_of(d)) || backing_kind(d) == MOUNT_CACHE;
}

/* Whether a read overrides a default hide. In a write path, dropping it would allow writing. */
static bool lifts_default(const struct decider *d, const struct rule *read)
{
    if (read->kind != MOUNT_READ)
        return false;
    for (const struct rule *rule = d->first; rule < d->end; rule++)
        if ((rule->kind == MOUNT_HIDE && !(rule->flags & (RULE_BESIDE | RULE_HOST_CACHE))) ||
            is_private(rule->kind))
            return true;
    return false;
}

static const char *needless_grant(const struct decider *d, const struct rule *rule)
{
    enum mount_kind in = top_of(d)->kind, ground = backing_kind(d);
    if (in == MOUNT_WRITE && (lifts_default(d, rule) || (rule->flags & RULE_DRAFT)))
        return NULL;
    if (in == MOUNT_WRITE || in == MOUNT_CACHE)
        return rule->kind == MOUNT_READ ? "it lies in a write path, which stays writable"
                                        : "it is already writable";
    if (ground == MOUNT_PROC || ground == MOUNT_DEV || ground == MOUNT_PTS)
        return "/proc and /dev are the sandbox's own; for a device, write device = PATH";
    if (mount_is_overlay(top_of(d)) && rule->kind == MOUNT_READ && (rule->flags & RULE_BUILT_IN))
        return "it is already readable";
    return rule->kind == MOUNT_READ && is_visible(d) ? "it is already readable" : NULL;
}

/* A built-in copy leaves alone what someone's own rule shows, protects or makes writable. */
static const char *needless_copy(const struct decider *d, const struct rule *rule)
{
    const struct mount *top = top_of(d);
    if (mount_is_overlay(top) && !(rule->flags & (RULE_SCRUBBED | RULE_OWN_FOLDER)))
        return "it lies in a private folder";
    if (backing_kind(d) == MOUNT_CACHE)
        return "it lies in the cache";
    if ((rule->flags & RULE_BUILT_IN) && d->top && top->kind != MOUNT_PRIVATE &&
        (top->kind == MOUNT_WRITE || !(top->rule->flags & RULE_BUILT_IN)))
        return "the rule for a folder above it decides";
    return NULL;
}

static const char *needless(const struct decider *d, const struct rule *rule)
{
    switch (rule->kind) {
    case MOUNT_HIDE:
        return needless_deny(d, rule);
    case MOUNT_READ:
    case MOUNT_WRITE:
        return needless_grant(d, rule);
    case MOUNT_PRIVATE:
        return needless_copy(d, rule);
    case MOUNT_LINK:
        if (!(rule->flags & RULE_PLUMBING))
            return NULL;
        return is_visible(d) || mount_is_overlay(top_of(d)) || backing_kind(d) == MOUNT_PROC
                   ? "it is already there"
                   : NULL;
    case MOUNT_FOLDER:
        return mount_access(top_of(d)) < ACCESS_PRIVATE ? "it is not writable" : NULL;
    default:
        return NULL;
    }
}

/* Step 4: pin folders. */

/* Paths come sorted, so a folder that is pinned already lies at or above the last pin. */
static void add_pin(struct decider *d, const struct rule *rule, const char *below, size_t length,
                    bool is_folder)
{
    struct mount *in = top_of(d);
    const char *last = in->pins.count ? vec_last(&in->pins)->path : "";
    if (strncmp(last, below, length) == 0 && (last[length] == '/' || !last[length]))
        return;
    struct pin pin = {pool_strndup(d->pool, below, length), is_folder, has_own_files(in->kind),
                      rule->flags & RULE_GIT};
    vec_push(d->pool, &in->pins, pin);
}

/* Pins the folders between the top mount and the rule's path. */
static void pin_above(struct decider *d, const struct rule *rule)
{
    const char *below = path_below(rule->at.path, top_of(d)->path);
    for (const char *slash = below; (slash = strchr(slash, '/')); slash++)
        add_pin(d, rule, below, (size_t)(slash - below), true);
}

static void pin_itself(struct decider *d, const struct rule *rule)
{
    const char *below = path_below(rule->at.path, top_of(d)->path);
    pin_above(d, rule);
    if (*below && rule->at.mode)
        add_pin(d, rule, below, strlen(below), S_ISDIR(rule->at.mode));
}

/* Private folders need pins too, or a rename could move the host's folder out of the next run's. */
static bool needs_pins(const struct decider *d, const struct rule *rule)
{
    switch (top_of(d)->kind) {
    case MOUNT_WRITE:
    case MOUNT_CACHE:
        return kind_covers(rule->kind) || is_private(rule->kind) || rule->kind == MOUNT_PRIVATE ||
               lifts_default(d, rule) || (rule->flags & RULE_DRAFT);
    case MOUNT_PRIVATE:
    case MOUNT_HOME:
        return kind_covers(rule->kind) && !(rule->flags & (RULE_BUILT_IN | RULE_ROOT));
    default:
        return false;
    }
}

/* Turning a rule into a row of the mount table. */

static const char *source_for(const struct decider *d, const struct rule *rule)
{
    switch (rule->kind) {
    case MOUNT_HOME:
        return rule->text;
    case MOUNT_PROTECT:
        return top_of(d)->kind == MOUNT_WRITE ? rule->at.path : NULL;
    case MOUNT_MIRROR:
        return rule->flags & RULE_OWN_FOLDER ? NULL : rule->at.path;
    case MOUNT_CACHE:
    case MOUNT_WRITE:
    case MOUNT_DEVICE:
    case MOUNT_READ:
        return rule->text ? rule->text : rule->at.path;
    default:
        return NULL;
    }
}

static bool is_optional(const struct decider *d, const struct rule *rule)
{
    enum mount_kind ground = backing_kind(d);
    if (rule->kind == MOUNT_PROTECT)
        return has_own_files(ground);
    if (rule->kind == MOUNT_HIDE)
        return ground == MOUNT_PROC || (has_own_files(ground) && !exists(d, rule));
    if (rule->kind == MOUNT_LINK)
        return !(rule->flags & RULE_PLUMBING);
    /* The host's entry that is shown again in a private file's folder may be gone by then. */
    return (top_of(d)->rule->flags & RULE_OWN_FOLDER) && is_read_or_write(rule->kind) &&
           (rule->flags & RULE_PLUMBING);
}

/* A private file is a mount only where there is no private folder to put it in. */
static enum mount_kind kind_for(const struct decider *d, const struct rule *rule)
{
    if (rule->kind == MOUNT_PRIVATE && !S_ISDIR(rule->at.mode) &&
        (backing_kind(d) == MOUNT_HOME || backing_kind(d) == MOUNT_PRIVATE))
        return MOUNT_COPY;
    if (rule->flags & RULE_OWN_FOLDER)
        return backing_kind(d) == MOUNT_HOME ? MOUNT_FOLDER : MOUNT_PRIVATE;
    return rule->kind;
}

/* Whether the loss of this copy's mount would show a secret, or let the host's file be written. */
static bool shields_host(const struct mount *row, const struct mount *in)
{
    return row->kind == MOUNT_PRIVATE &&
           ((row->rule->flags & RULE_SCRUBBED) || in->kind == MOUNT_WRITE);
}

static void add_row(struct decider *d, const struct rule *rule)
{
    const struct mount *in = top_of(d);
    struct mount row = {
        .kind = kind_for(d, rule),
        .path = rule->at.path,
        .source = source_for(d, rule),
        .text = rule->flags & RULE_OWN_FOLDER ? NULL : rule->text,
        .is_folder = rule->at.mode ? S_ISDIR(rule->at.mode) : rule->kind != MOUNT_TEXT,
        .optional = is_optional(d, rule),
        .parent = d->top,
        .rule = rule,
    };
    if (kind_covers(row.kind) || shields_host(&row, in))
        row.guarded = row.is_folder ? in->kind == MOUNT_WRITE : mount_shows_host(in);
    /* Git takes the files of an empty folder for deleted, and leaves a closed one alone. */
    row.closed = row.kind == MOUNT_HIDE && in->kind == MOUNT_WRITE;
    d->layout->mounts.items[d->top].closed = false;
    row.may_vanish = row.guarded && (rule->flags & RULE_GIT);
    if (is_read_or_write(row.kind) && row.is_folder) {
        row.device = rule->at.device;
        row.inode = rule->at.inode;
    }
    if (needs_pins(d, rule))
        pin_above(d, rule);
    vec_push(d->pool, &d->layout->mounts, row);
    if (kind_is_mounted(row.kind))
        d->top = d->layout->mounts.count - 1;
}

/* Step 3: a protect on a write's own path makes that bind itself read-only. */
static void apply_protect(struct decider *d, struct rule *rule)
{
    struct mount *top = top_of(d);
    if (top->kind == MOUNT_WRITE && same(top->path, rule->at.path) &&
        !(rule->flags & RULE_LEADING)) {
        top->kind = MOUNT_PROTECT;
        top->guarded = mount_shows_host(&d->layout->mounts.items[top->parent]);
        top->rule = rule;
        return;
    }
    rule->skipped = needless_protect(d, rule);
    if (!rule->skipped)
        add_row(d, rule);
}

static void note_if_absent(struct decider *d, const struct rule *rule)
{
    strings *absent = &d->layout->absent;
    if (!(rule->flags & RULE_ABSENT) || exists(d, rule) || top_of(d)->kind != MOUNT_WRITE)
        return;
    if (!absent->count || !path_below(rule->at.path, *vec_last(absent)))
        vec_push(d->pool, absent, rule->at.path);
}

static void apply_other(struct decider *d, struct rule *rule)
{
    rule->skipped = NULL;
    if (rule->kind == MOUNT_PROTECT)
        apply_protect(d, rule);
    else if (rule->kind == MOUNT_PIN && top_of(d)->kind == MOUNT_WRITE)
        pin_itself(d, rule);
    else
        rule->skipped = exists(d, rule) ? "another rule on this path wins" : NOT_THERE;
    note_if_absent(d, rule);
}

/* Programs expect folders such as /run and /mnt to exist, though hiding them needs no mount. */
static void keep_top_folder(struct decider *d, const struct rule *rule)
{
    if (rule->kind == MOUNT_HIDE && S_ISDIR(rule->at.mode) && !strchr(rule->at.path + 1, '/') &&
        top_of(d)->kind == MOUNT_HIDE)
        vec_push(d->pool, &d->layout->mounts,
                 (struct mount){MOUNT_FOLDER, rule->at.path, .is_folder = true, .parent = d->top,
                                .rule = rule});
}

static void decide_path(struct decider *d)
{
    while (!path_below(d->first->at.path, top_of(d)->path))
        d->top = top_of(d)->parent;
    struct rule *best = winner(d);
    if (best) {
        best->skipped = needless(d, best);
        if (!best->skipped)
            add_row(d, best);
        else
            keep_top_folder(d, best);
    }
    for (struct rule *rule = d->first; rule < d->end; rule++)
        if (rule != best && !(rule->flags & RULE_WITHHELD))
            apply_other(d, rule);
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

static bool is_made(const struct rule *rule)
{
    return (rule->flags & RULE_MADE) && !(rule->flags & RULE_WITHHELD);
}

void layout_decide(struct pool *pool, struct layout *layout)
{
    static const struct rule host = {MOUNT_READ, .at = {"/"},
                                     .origin = {"default", LAYER_BUILT_IN, 0}};
    *layout = (struct layout){.rules = layout->rules, .decided = layout->rules.count};
    vec_push(pool, &layout->mounts,
             (struct mount){MOUNT_READ, "/", "/", .is_folder = true, .rule = &host});
    vec_sort(&layout->rules, by_path);

    struct decider d = {pool, layout, .end = layout->rules.items};
    const struct rule *end = d.end + layout->rules.count, *next_made = d.end;
    while (d.end < end) {
        d.first = d.end;
        while (d.end < end && same(d.end->at.path, d.first->at.path))
            d.end++;
        /* What lies under a path sorts directly after it. */
        while (next_made < end && (next_made < d.first || !is_made(next_made)))
            next_made++;
        d.made = next_made < end && path_below(next_made->at.path, d.first->at.path);
        decide_path(&d);
    }
}

void layout_update(struct pool *pool, struct layout *layout)
{
    if (!layout->mounts.count || layout->decided != layout->rules.count)
        layout_decide(pool, layout);
}
