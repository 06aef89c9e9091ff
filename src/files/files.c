/* A new file needs a place to be mounted on. Where the host's read-only tree has none, the nearest
 * folder is mirrored; see sandbox/mirror.h. */
#include "files/files.h"

#include <errno.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    COPY_LIMIT = 1 << 20,
    FILE_LIMIT = 64,
};

typedef VEC(struct rule) rule_list;

/* The layout's rows point into its rules, so new rules wait in a list until the rows are read. */
static void add_rules(struct planner *p, const rule_list *rules)
{
    vec_each (rule, rules)
        rule_add(p, rule->kind, rule->flags, &rule->at, rule->origin)->text = rule->text;
}

/* The first pass */

/* Only files that the run could read anyway are copied, so a copy reveals nothing. */
static int read_copies(struct planner *p, rule_list *copies, const struct setting *setting)
{
    strings paths;
    if (setting_paths(p, setting, false, &paths) < 0)
        return -1;
    vec_each (path, &paths) {
        struct resolved at;
        if (path_resolve(p->pool, *path, &at, p->err) < 0)
            return -1;
        if (!S_ISREG(at.mode) || layout_access(&p->plan->layout, &at, NULL) != ACCESS_READ)
            continue;
        AUTO_FD int fd = open_direct(AT_FDCWD, at.path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
        buffer text;
        if (fd >= 0 && fd_read_all(p->pool, fd, COPY_LIMIT, &text) == 0 &&
            strlen(text.items) == text.count)
            vec_push(p->pool, copies,
                     (struct rule){MOUNT_TEXT, 0, at, text.items, setting->origin});
        else if (fd >= 0 || errno != EACCES)
            return fail(p->err, "%s: cannot copy %s; it must be text, of at most 1 MiB",
                        origin_text(p->pool, &setting->origin), at.path);
    }
    return 0;
}

static void note_new_path(struct planner *p, struct resolved at, const struct setting *first)
{
    const char *folder = path_parent(p->pool, at.path);
    struct stat st;
    while (stat(folder, &st) < 0 && !same(folder, "/"))
        folder = path_parent(p->pool, folder);
    new_paths *paths = plan_part(p->plan, &files_feature);
    vec_push(p->pool, paths, (struct new_path){at, folder, first});
}

/* A link in the host's home is usually absent inside, and then the path is left unresolved. */
static int locate_file(struct planner *p, const struct setting *line, struct resolved *at)
{
    const struct layout *layout = &p->plan->layout;
    struct setting named = {KEY_EXCERPT_FILE, .raw = line->group + (*line->group == '-'),
                            .origin = line->origin};
    named.literal = *named.raw == '/';
    *at = (struct resolved){0};
    if (setting_resolve(p->pool, &named, &p->policy->variables, p->err) < 0 || !named.text)
        return !named.text || *line->group == '-' ? 0 : -1;
    const char *in_home = path_below(named.text, p->plan->home);
    const char *path = in_home ? path_join(p->pool, p->facts->home.path, in_home) : named.text;
    if (path_resolve(p->pool, path, at, p->err) < 0)
        return -1;
    const char *link = in_home && at->links.count ? at->links.items->path : NULL;
    if (link && !layout_row(layout, link, MOUNT_LINK) &&
        !mount_shows_host(layout_mount_at(layout, link)))
        *at = (struct resolved){path, PATH_MISSING};
    return 0;
}

static int gather_files(struct planner *p)
{
    const struct resolved *home = &p->facts->home;
    strings done = {0};
    rule_list copies = {0};
    setting_each (line, p->policy, KEY_FILE_LINE) {
        struct resolved at;
        if (strings_contain(&done, line->group))
            continue;
        vec_push(p->pool, &done, line->group);
        if (done.count > FILE_LIMIT)
            return fail(p->err, "%s: more than %d [file] sections; remove some",
                        origin_text(p->pool, &line->origin), FILE_LIMIT);
        if (locate_file(p, line, &at) < 0)
            return -1;
        if (at.path)
            note_new_path(p, at, line);
    }
    if (home->presence == PATH_MISSING && !path_below(p->facts->data_root.path, home->path))
        note_new_path(p, *home, NULL);
    setting_each (setting, p->policy, KEY_COPY)
        if (read_copies(p, &copies, setting) < 0)
            return -1;
    add_rules(p, &copies);
    return 0;
}

/* The second pass */

/* Mirrors the nearest folder, so that a new path can be mounted in a read-only tree. An overlay may
 * miss the host's later changes, and its sockets are dead, so only /etc gets one. */
static void mirror_nearest_folder(struct planner *p, const struct new_path *path, rule_list *rules)
{
    const struct mount *in = layout_mount_at(&p->plan->layout, path_parent(p->pool, path->at.path));
    const char *folder = path->nearest;
    if (mount_shows_host(in) && mount_access(in) == ACCESS_READ)
        vec_push(p->pool, rules,
                 (struct rule){MOUNT_MIRROR,
                               RULE_PLUMBING | RULE_BUILT_IN,
                               {folder, .mode = S_IFDIR},
                               path_below(folder, "/etc") ? folder : NULL,
                               BY_DEFAULT});
}

/* Joins the text of a [file], and returns its first line that counts. The result is NULL for a
 * built-in file with no line left, which is not worth a mount. */
static const struct setting *join_lines(struct planner *p, const settings *lines, const char *group,
                                        buffer *text)
{
    const struct setting *first = NULL;
    vec_each (line, lines) {
        if (!same(line->group, group) || (!line->text && line->origin.layer == LAYER_BUILT_IN))
            continue;
        first = first ? first : line;
        if (line->text) {
            buffer_add(p->pool, text, line->text, strlen(line->text));
            buffer_add(p->pool, text, "\n", 1);
        }
    }
    return first;
}

static void add_file(struct planner *p, const struct new_path *file, const settings *lines,
                     rule_list *rules)
{
    buffer text = {0};
    const struct setting *first = join_lines(p, lines, file->first->group, &text);
    if (!first)
        return;
    const char *origin = origin_text(p->pool, &first->origin);
    struct resolved at = file->at;
    enum access access = layout_access(&p->plan->layout, &at, NULL);
    const struct mount *in = layout_mount_at(&p->plan->layout, at.path);
    bool is_covered =
        access == ACCESS_WRITE || (in->kind == MOUNT_PROTECT && !mount_shows_host(in));
    bool is_hosts = access == ACCESS_READ && at.presence != PATH_MISSING;
    if ((is_covered || is_hosts) && *first->group == '-')
        return;
    if (is_covered) {
        planner_warn(p, "%s: [file %s] is left out, because a %s rule covers it", origin, at.path,
                     access == ACCESS_WRITE ? "write" : "protect");
    } else if (is_hosts) {
        planner_warn(p,
                     "%s: [file %s] is left out, because the host has its own; if this run "
                     "can do without all that the host keeps there, add deny = %s",
                     origin, at.path, path_parent(p->pool, at.path));
    } else {
        at.mode = S_IFREG;
        vec_push(p->pool, rules,
                 (struct rule){MOUNT_TEXT, 0, at, buffer_text(&text), first->origin});
        mirror_nearest_folder(p, file, rules);
    }
}

static int decide_files(struct planner *p)
{
    struct policy policy = *p->policy;
    settings lines = {0};
    rule_list rules = {0};
    setting_each (line, p->policy, KEY_FILE_LINE)
        vec_push(p->pool, &lines, *line);
    policy.values[KEY_FILE_LINE] = lines;
    policy.variables.inside = p->plan->environment;
    policy.variables.nesting_granted = p->plan->nesting == NESTING_YES;
    policy.variables.nesting_refused = p->plan->nesting_refused;
    if (policy_resolve(p->pool, &policy, STAGE_FILES, p->err) < 0)
        return -1;
    vec_each (path, (new_paths *)plan_part(p->plan, &files_feature))
        if (path->first)
            add_file(p, path, &policy.values[KEY_FILE_LINE], &rules);
        else
            mirror_nearest_folder(p, path, &rules);
    add_rules(p, &rules);
    return 0;
}

const struct feature files_feature = {
    .plan_part = PART(new_paths, NULL),
    .plan = {[PLAN_REVIEW] = gather_files, [PLAN_GENERATE] = decide_files},
};
