/* `private`, `scrubbed` and `empty`: where each copy goes, and what a scrubbed one holds. layout.c
 * decides which of them count, and copies/copies.c makes them. */
#include "copies/copies.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "keys/credential.h"
#include "plan/layout.h"
#include "policy/lock.h"
#include "scrub/excerpt.h"
#include "scrub/scrub.h"

enum {
    READ_LIMIT = 64 << 20 /* an [excerpt] can cut a file down to SCRUB_LIMIT */
};

struct placer {
    struct planner *p;
    struct layout others; /* the layout without the copies; made when the first link is met */
    strings folders;      /* the private folders so far */
};

static const struct layout *layout_without_copies(struct placer *placer)
{
    struct planner *p = placer->p;
    if (!placer->others.mounts.count) {
        vec_each (rule, &p->plan->layout.rules)
            if (rule->kind != MOUNT_PRIVATE)
                vec_push(p->pool, &placer->others.rules, *rule);
        layout_decide(p->pool, &placer->others);
    }
    return &placer->others;
}

static bool shows_link(struct placer *placer, const char *path)
{
    vec_each (folder, &placer->folders)
        if (path_below(path, *folder))
            return true;
    return layout_shows_link(layout_without_copies(placer), path);
}

/* A link into a dotfiles folder is not there inside, so the copy takes the link's own place. A new
 * link would push aside what the private home keeps there, such as an agent's login. */
static const char *place_of(struct placer *placer, const char *path, const struct resolved *at)
{
    struct pool *pool = placer->p->pool;
    if (!at->links.count || strstr(path, "/.."))
        return at->path;
    strings names = text_split(pool, path, '/');
    const char *place = "/";
    vec_each (name, &names) {
        place = path_join(pool, place, *name);
        if (read_link(pool, AT_FDCWD, place) && shows_link(placer, place))
            place = path_real(pool, place);
    }
    return place;
}

/* Denies name real paths, so those that cover a copy's source are repeated at its place inside. */
static void repeat_denies(struct planner *p, size_t index)
{
    const struct rule copy = p->plan->layout.rules.items[index];
    for (size_t i = 0; i < index; i++) {
        struct rule cover = p->plan->layout.rules.items[i];
        if (cover.kind != MOUNT_HIDE || (cover.flags & RULE_BUILT_IN))
            continue;
        const char *below = path_below(cover.at.path, copy.text);
        if (!below)
            continue;
        struct resolved at = *below ? cover.at : copy.at;
        at.path = path_join(p->pool, copy.at.path, below);
        at.links.count = 0;
        rule_add(p, MOUNT_HIDE, cover.flags, &at, cover.origin);
    }
}

/* A deny above the home, such as /home, says nothing about what is shown in it. */
static bool is_denied(const struct planner *p, const struct rule *copy)
{
    const char *home = p->facts->home.path;
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_HIDE && !(rule->flags & (RULE_BUILT_IN | RULE_ROOT)) &&
            (path_below(copy->text, rule->at.path) || path_below(copy->at.path, rule->at.path)) &&
            !(path_below(home, rule->at.path) && path_below(copy->text, home)))
            return true;
    return false;
}

/* Whether the skeleton has an entry for this path, other than a link to the host's. */
static bool skeleton_has(const struct planner *p, const char *path)
{
    const char *below = path_below(path, p->facts->home.path);
    const char *entry =
        p->plan->skeleton && below ? path_join(p->pool, p->plan->skeleton, below) : NULL;
    struct stat st;
    return entry && stat(entry, &st) == 0 &&
           path_below(path_real(p->pool, entry), p->plan->skeleton);
}

/* A skeleton is often shared, and must not change whose name is on the commits. */
static bool beats_skeleton(const struct planner *p, const struct rule *rule)
{
    const char *below = path_below(rule->at.path, p->facts->home.path);
    return below && (after_prefix(below, ".git") || path_below(below, ".config/git"));
}

static const char *why_no_copy(const struct planner *p, const struct rule *rule)
{
    const char *source = rule->text;
    if (path_below(source, "/proc") || path_below(source, "/dev"))
        return "/proc and /dev are the sandbox's own";
    if (path_below(p->facts->home.path, source))
        return "it is or contains the home; name what is needed in it";
    if (path_below(p->facts->data_root.path, source))
        return "it is or contains the data root, where the copy is kept; name what is needed in it";
    if ((rule->flags & RULE_BUILT_IN) && is_denied(p, rule))
        return "it is denied";
    if (S_ISDIR(rule->at.mode))
        return rule->flags & RULE_SCRUBBED ? "it is a folder; name the files in it" : NULL;
    if (rule->flags & RULE_OWN_FOLDER)
        return "it is not a folder";
    if (!S_ISREG(rule->at.mode))
        return "it is neither a file nor a folder";
    if (skeleton_has(p, rule->at.path) && !beats_skeleton(p, rule))
        return "home.skeleton has its own";
    return NULL;
}

static int add_request(struct placer *placer, const struct copy_request *request)
{
    struct planner *p = placer->p;
    struct resolved at;
    if (path_resolve(p->pool, request->path, &at, p->err) < 0)
        return fail_within(p->err, "%s: ", origin_text(p->pool, &request->origin));
    const char *source = at.path;
    at.path = request->place ? request->place : place_of(placer, request->path, &at);
    struct rule *rule = rule_add(p, MOUNT_PRIVATE, request->flags, &at, request->origin);
    rule->text = source;
    if (at.presence != PATH_FOUND)
        return 0;
    if ((rule->skipped = why_no_copy(p, rule))) {
        rule->flags |= RULE_WITHHELD;
        if (!(rule->flags & RULE_BUILT_IN))
            planner_warn(p, "%s: %s gets no private copy: %s",
                         origin_text(p->pool, &request->origin), request->path, rule->skipped);
        return 0;
    }
    if (S_ISDIR(at.mode) && !(rule->flags & RULE_OWN_FOLDER))
        vec_push(p->pool, &placer->folders, at.path);
    if (!same(at.path, source))
        repeat_denies(p, p->plan->layout.rules.count - 1);
    return 0;
}

int rule_add_private(struct planner *p, const char *path, unsigned flags, struct origin origin)
{
    return add_request(&(struct placer){p}, &(struct copy_request){path, flags, origin});
}

/* Inside, a skeleton's link into the real home would lead to itself, or to nothing. So it becomes
 * a private copy of what it leads to. */
static int add_skeleton_link(const struct tree_entry *entry, void *context)
{
    struct placer *placer = context;
    struct planner *p = placer->p;
    const char *home = p->facts->home.path;
    struct resolved at;
    if (!S_ISLNK(entry->stat.stx_mode))
        return 0;
    struct copy_request request = {path_join(p->pool, p->plan->skeleton, entry->path),
                                   RULE_BUILT_IN, policy_get(p->policy, KEY_HOME_SKELETON)->origin,
                                   path_join(p->pool, home, entry->path)};
    if (path_resolve(p->pool, request.path, &at, p->err) < 0)
        return -1;
    bool loops = same(at.path, path_real(p->pool, request.place));
    if (loops && at.presence != PATH_FOUND)
        planner_warn(
            p, "the skeleton's link %s leads to itself inside, since %s is missing; remove it",
            request.path, at.path);
    if (!loops && (path_below(at.path, p->plan->skeleton) || skeleton_has(p, at.path) ||
                   layout_mount_at(layout_without_copies(placer), at.path)->kind != MOUNT_HOME))
        return 0;
    return add_request(placer, &request);
}

static int add_skeleton_links(struct placer *placer)
{
    struct planner *p = placer->p;
    AUTO_FD int skeleton = open_direct(AT_FDCWD, p->plan->skeleton, O_PATH | O_DIRECTORY);
    if (skeleton < 0 ||
        tree_walk(skeleton, ".", &(struct tree_walk){add_skeleton_link, placer}) < 0)
        return fail(p->err, "cannot read the skeleton %s: %m", p->plan->skeleton);
    return 0;
}

/* Some programs take the home from passwd, so where HOME differs, their settings are the ones
 * there. Inside, the two homes are one. */
static void follow_passwd(struct placer *placer, struct copy_request *request)
{
    struct planner *p = placer->p;
    const struct caller *caller = p->facts->caller;
    const char *below = path_below(request->path, caller->home);
    if (!below || !caller->passwd_home || same(caller->passwd_home, caller->home) ||
        request->origin.layer != LAYER_BUILT_IN)
        return;
    setting_each (folder, p->policy, KEY_HOME_FROM_PASSWD) {
        if (!path_below(below, folder->text))
            continue;
        const char *path = path_join(p->pool, path_real(p->pool, caller->passwd_home), below);
        if (access(path, F_OK) == 0 &&
            layout_mount_at(layout_without_copies(placer), path)->kind == MOUNT_HOME)
            *request = (struct copy_request){path, request->flags, request->origin,
                                             path_join(p->pool, p->facts->home.path, below)};
    }
}

/* Built-in rules list a private folder's entries only to catch links, so the others are skipped. */
static bool is_in_private_folder(const struct placer *placer, const struct copy_request *request)
{
    return !request->flags && request->origin.layer == LAYER_BUILT_IN &&
           strings_contain(&placer->folders, path_parent(placer->p->pool, request->path)) &&
           !read_link(placer->p->pool, AT_FDCWD, request->path);
}

static int by_path(const void *a, const void *b)
{
    return path_compare(((const struct copy_request *)a)->path,
                        ((const struct copy_request *)b)->path);
}

int plan_private(struct planner *p)
{
    static const struct {
        enum key key;
        unsigned flags;
    } keys[] = {{KEY_PRIVATE, 0}, {KEY_SCRUBBED, RULE_SCRUBBED}, {KEY_EMPTY, RULE_OWN_FOLDER}};
    struct placer placer = {p};
    copy_requests requests = imports_find(p);
    array_each (key, keys)
        setting_each (setting, p->policy, key->key) {
            strings paths;
            if (setting_paths(p, setting, false, &paths) < 0)
                return -1;
            vec_each (path, &paths)
                vec_push(p->pool, &requests,
                         (struct copy_request){*path, key->flags, setting->origin});
        }
    vec_each (request, &requests)
        follow_passwd(&placer, request);
    vec_sort(&requests, by_path);
    vec_each (request, &requests)
        if (!is_in_private_folder(&placer, request) && add_request(&placer, request) < 0)
            return -1;
    return p->plan->skeleton ? add_skeleton_links(&placer) : 0;
}

/* Gives the rule its scrubbed contents. Returns NULL, or why that is not possible. */
static const char *read_scrubbed(struct planner *p, struct rule *rule)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, rule->text, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    buffer file;
    size_t limit = p->policy->values[KEY_EXCERPT_FILE].count ? READ_LIMIT : SCRUB_LIMIT;
    if (fd < 0 || fd_read_all(p->pool, fd, limit, &file) < 0)
        return errno == EFBIG ? pool_printf(p->pool, "it is larger than %zu MiB", limit >> 20)
                              : pool_printf(p->pool, "it cannot be read: %m");
    const char *problem = excerpt_apply(p, rule->text, &file);
    if (problem)
        return problem;
    struct scrubbed result = scrub(p->pool, p->policy, rule->at.path, file.items, file.count);
    /* The text is wiped, since the sandbox's first process may be a fork of this one. */
    explicit_bzero(file.items, file.count);
    rule->contents = result.text;
    rule->removed = result.removed;
    vec_each (warning, &result.warnings)
        planner_warn(p, "%s: %s", rule->at.path, *warning);
    vec_each (host, &result.hosts)
        vec_push(p->pool, &lending_of(p->plan)->scrubbed_hosts, *host);
    return result.problem;
}

/* A file that cannot be scrubbed keeps its rule, for explain to give the reason. A host's file that
 * would show is covered. */
static void hide_unscrubbed(struct planner *p, struct rule *rule, const struct mount *in,
                            const char *problem)
{
    rule->flags |= RULE_WITHHELD;
    rule->skipped = pool_printf(p->pool, "it cannot be scrubbed safely: %s", problem);
    const char *remedy =
        rule->flags & RULE_BUILT_IN
            ? pool_printf(p->pool, "show it with its secrets by a policy's private = %s",
                          rule->at.path)
            : "show it with its secrets by writing private for scrubbed";
    planner_warn(p,
                 "%s: %s stays hidden, so its settings and registries do not hold inside; %s; "
                 "mend it, or %s",
                 origin_text(p->pool, &rule->origin), rule->at.path, rule->skipped,
                 policy_advice(p->pool, p->policy, KEY_PRIVATE, NULL, remedy));
    if (mount_shows_host(in) || in->kind == MOUNT_PRIVATE)
        rule_add(p, MOUNT_HIDE, 0, &rule->at, rule->origin)->flags = RULE_HOST_ONLY;
}

/* A mount point cannot be renamed over, so the file's folder becomes the command's own, with the
 * host's other entries in it as they were. That costs a mount each, too much for a built-in rule.
 */
static bool wants_own_folder(const struct planner *p, const struct mount *row,
                             const struct mount *in, const char *folder)
{
    if (row->kind != MOUNT_PRIVATE || row->is_folder || same(folder, "/"))
        return false;
    /* The folders that only lead to the workspace stay read-only. */
    if ((row->rule->flags & RULE_BUILT_IN) && path_below(p->facts->workspace.path, folder))
        return false;
    if (in->kind == MOUNT_READ)
        return !(row->rule->flags & RULE_BUILT_IN);
    return (in->kind == MOUNT_HIDE || in->kind == MOUNT_TEMP) && !same(in->path, folder);
}

static int show_entries_again(struct planner *p, const char *folder)
{
    const unsigned flags = RULE_PLUMBING | RULE_BUILT_IN;
    AUTO_DIR DIR *dir = opendir(folder);
    struct dirent *entry;
    while (dir && (entry = dir_next(dir))) {
        struct stat st = {.st_mode = (mode_t)DTTOIF(entry->d_type)};
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(dirfd(dir), entry->d_name, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        struct resolved at = {path_join(p->pool, folder, entry->d_name), .mode = st.st_mode};
        const char *target =
            S_ISLNK(st.st_mode) ? read_link(p->pool, dirfd(dir), entry->d_name) : NULL;
        rule_add(p, target ? MOUNT_LINK : MOUNT_READ, flags, &at, BY_DEFAULT)->text = target;
    }
    return errno ? fail(p->err, "cannot list %s: %m", folder) : 0;
}

int plan_copies(struct planner *p)
{
    struct layout *layout = &p->plan->layout;
    /* New rules can move the list, and the rows then point into its old place. */
    const struct rule *first = layout->rules.items;
    strings folders = {0};
    bool changed = false;
    vec_each (row, &layout->mounts) {
        if (row->rule->kind != MOUNT_PRIVATE || (row->rule->flags & RULE_GIT))
            continue;
        struct rule *rule = &layout->rules.items[row->rule - first];
        const struct mount *in = mount_backing(layout, &layout->mounts.items[row->parent]);
        struct resolved folder = {path_parent(p->pool, row->path), .mode = S_IFDIR};
        const char *problem =
            (rule->flags & RULE_SCRUBBED) && !rule->contents ? read_scrubbed(p, rule) : NULL;
        changed |= problem != NULL;
        if (problem) {
            hide_unscrubbed(p, rule, in, problem);
        } else if (wants_own_folder(p, row, in, folder.path) &&
                   !strings_contain(&folders, folder.path)) {
            vec_push(p->pool, &folders, folder.path);
            rule_add(p, MOUNT_MIRROR, RULE_OWN_FOLDER | RULE_PLUMBING | RULE_BUILT_IN, &folder,
                     BY_DEFAULT);
            if (in->kind == MOUNT_READ && show_entries_again(p, folder.path) < 0)
                return -1;
        }
    }
    if (changed || folders.count)
        layout_decide(p->pool, layout);
    return 0;
}
