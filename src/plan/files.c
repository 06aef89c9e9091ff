/* Files that exist only inside: the resolver's, copies that belong to the caller, and [file PATH].
 * A new file needs a place to be mounted on. Where the host's read-only tree has none, the nearest
 * folder is mirrored; see sandbox/mirror.h. */
#include "plan/planner.h"

#include <errno.h>
#include <sys/utsname.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

enum {
    COPY_LIMIT = 1 << 20,
    FILE_LIMIT = 64,
};

struct additions {
    struct planner *p;
    VEC(struct rule) files;
    strings mirrors;
    settings lines; /* of [file PATH], with their variables filled in */
};

/* Asks for the nearest folder to be mirrored, if `path` could not be made otherwise. */
static void make_room(struct additions *a, const char *path)
{
    struct stat st;
    const struct mount *in = layout_mount_at(&a->p->plan->layout, path_parent(a->p->pool, path));
    if (!mount_shows_host(in) || mount_access(in) != ACCESS_READ)
        return;
    do
        path = path_parent(a->p->pool, path);
    while (stat(path, &st) < 0 && !same(path, "/"));
    if (!strings_contain(&a->mirrors, path))
        vec_push(a->p->pool, &a->mirrors, path);
}

static void add_text(struct additions *a, struct resolved at, const char *text,
                     struct origin origin)
{
    at.mode = S_IFREG;
    vec_push(a->p->pool, &a->files, (struct rule){MOUNT_TEXT, 0, at, text, origin});
}

/* Names must be asked of the helper. Without these files, the C library asks 127.0.0.1 anyway. */
int plan_resolver(struct planner *p)
{
    struct utsname machine = {0};
    enum network_mode mode = p->plan->network.rules.mode;
    if (mode != NETWORK_ALLOWLIST && mode != NETWORK_PUBLIC)
        return 0;
    (void)uname(&machine);
    const struct {
        const char *path, *text;
    } files[] = {
        {"/etc/resolv.conf", "nameserver 127.0.0.1\n"},
        {"/etc/hosts",
         pool_printf(p->pool, "127.0.0.1 localhost %s\n::1 localhost\n", machine.nodename)},
    };
    array_each (file, files) {
        struct resolved at;
        if (path_resolve(p->pool, file->path, &at, p->err) < 0)
            return -1;
        if (S_ISREG(at.mode))
            rule_add(p, MOUNT_TEXT, 0, &at, BY_DEFAULT)->text = file->text;
    }
    return 0;
}

/* A copy shows nothing that could not be read anyway. */
static int add_copies(struct additions *a, const struct setting *setting)
{
    struct planner *p = a->p;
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
            add_text(a, at, text.items, setting->origin);
        else if (fd >= 0 || errno != EACCES)
            return fail(p->err, "%s: cannot copy %s; it must be text, of at most 1 MiB",
                        origin_text(p->pool, &setting->origin), at.path);
    }
    return 0;
}

static int add_new_file(struct additions *a, const struct setting *first)
{
    struct planner *p = a->p;
    const char *origin = origin_text(p->pool, &first->origin);
    struct resolved at;
    buffer text = {0};
    vec_each (line, &a->lines)
        if (line->text && same(line->group, first->group)) {
            buffer_add(p->pool, &text, line->text, strlen(line->text));
            buffer_add(p->pool, &text, "\n", 1);
        }
    if (path_resolve(p->pool, first->group, &at, p->err) < 0)
        return -1;
    enum access access = layout_access(&p->plan->layout, &at, NULL);
    const struct mount *in = layout_mount_at(&p->plan->layout, at.path);
    if (access == ACCESS_WRITE || (in->kind == MOUNT_PROTECT && !mount_shows_host(in))) {
        planner_warn(p, "%s: [file %s] is left out, because a %s rule covers it", origin, at.path,
                     access == ACCESS_WRITE ? "write" : "protect");
    } else if (access == ACCESS_READ && at.presence != PATH_MISSING) {
        planner_warn(p,
                     "%s: [file %s] is left out, because the host has its own; if this run "
                     "can do without all that the host keeps there, add deny = %s",
                     origin, at.path, path_parent(p->pool, at.path));
    } else {
        add_text(a, at, buffer_text(&text), first->origin);
        make_room(a, at.path);
    }
    return 0;
}

static int add_new_files(struct additions *a)
{
    struct planner *p = a->p;
    strings done = {0};
    struct policy policy = *p->policy;
    setting_each (line, p->policy, KEY_FILE_LINE)
        vec_push(p->pool, &a->lines, *line);
    policy.values[KEY_FILE_LINE] = a->lines;
    policy.variables.inside = p->plan->environment;
    policy.variables.nesting_granted = p->plan->nesting == NESTING_YES;
    policy.variables.nesting_refused = p->plan->nesting_refused;
    if (policy_resolve(p->pool, &policy, STAGE_FILES, p->err) < 0)
        return -1;
    a->lines = policy.values[KEY_FILE_LINE];
    vec_each (line, &a->lines) {
        /* A built-in file with no line left is not worth a mount. */
        if ((!line->text && line->origin.layer == LAYER_BUILT_IN) ||
            strings_contain(&done, line->group))
            continue;
        vec_push(p->pool, &done, line->group);
        if (done.count > FILE_LIMIT)
            return fail(p->err, "%s: more than %d [file] sections; remove some",
                        origin_text(p->pool, &line->origin), FILE_LIMIT);
        if (add_new_file(a, line) < 0)
            return -1;
    }
    return 0;
}

int plan_files(struct planner *p)
{
    struct additions a = {p};
    if (add_new_files(&a) < 0)
        return -1;
    setting_each (setting, p->policy, KEY_COPY)
        if (add_copies(&a, setting) < 0)
            return -1;
    if (p->facts->home.presence == PATH_MISSING &&
        !path_below(p->facts->data_root.path, p->facts->home.path))
        make_room(&a, p->facts->home.path);

    vec_each (file, &a.files)
        rule_add(p, MOUNT_TEXT, 0, &file->at, file->origin)->text = file->text;
    /* An overlay may miss what the host changes later, and its sockets are dead. Only /etc, with
     * its many entries that seldom change, is worth that. */
    vec_each (folder, &a.mirrors)
        rule_add(p, MOUNT_MIRROR, RULE_PLUMBING | RULE_YIELDS,
                 &(struct resolved){*folder, .mode = S_IFDIR}, BY_DEFAULT)
            ->text = path_below(*folder, "/etc") ? *folder : NULL;
    if (a.files.count || a.mirrors.count)
        layout_decide(p->pool, &p->plan->layout);
    return 0;
}
