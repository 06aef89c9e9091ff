/* The rules that every run has, and that no policy file states: the roots, the workspace, the
 * private home and temporary folders, /proc and /dev, and the policy files. */
#include "plan/planner.h"

#include <errno.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

static struct rule *add_plain(struct planner *p, enum mount_kind kind, unsigned flags,
                              const char *path, mode_t mode, const char *what)
{
    return rule_add(p, kind, flags, &(struct resolved){path, .mode = mode}, BUILT_IN(what));
}

/* Shows the caller's terminal under a name, so that ttyname(3) finds it. */
static void add_console(struct planner *p)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        const char *name = isatty(fd) ? ttyname(fd) : NULL;
        if (name && !same(name, "/dev/tty")) {
            add_plain(p, MOUNT_DEVICE, RULE_PLUMBING, "/dev/console", S_IFCHR, "default")->text =
                pool_strdup(p->pool, name);
            return;
        }
    }
}

static void add_system(struct planner *p)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    static const struct link links[] = {{"/dev/fd", "/proc/self/fd"},
                                        {"/dev/stdin", "/proc/self/fd/0"},
                                        {"/dev/stdout", "/proc/self/fd/1"},
                                        {"/dev/stderr", "/proc/self/fd/2"},
                                        {"/dev/ptmx", "pts/ptmx"}};
    add_plain(p, MOUNT_PROC, 0, "/proc", S_IFDIR, "default");
    add_plain(p, MOUNT_DEV, 0, "/dev", S_IFDIR, "default");
    add_plain(p, MOUNT_PTS, RULE_PLUMBING, "/dev/pts", S_IFDIR, "default");
    add_plain(p, MOUNT_TEMP, RULE_BUILT_IN, "/dev/shm", S_IFDIR, "default");
    array_each (device, devices)
        add_plain(p, MOUNT_DEVICE, RULE_PLUMBING, *device, S_IFCHR, "default");
    array_each (link, links)
        add_plain(p, MOUNT_LINK, RULE_PLUMBING, link->path, S_IFLNK, "default")->text =
            link->target;
    add_console(p);
}

/* Root needs no capability to write most of /proc/sys, or to chmod the kernel's own entries. */
static int protect_proc(struct planner *p)
{
    AUTO_DIR DIR *proc = opendir("/proc");
    struct dirent *entry;
    while (proc && (entry = dir_next(proc)))
        if (entry->d_type != DT_LNK && !strchr(DIGITS, *entry->d_name))
            add_plain(p, MOUNT_PROTECT, RULE_PLUMBING, path_join(p->pool, "/proc", entry->d_name),
                      entry->d_type == DT_DIR ? S_IFDIR : S_IFREG, "default");
    return errno ? fail(p->err, "cannot list /proc: %m") : 0;
}

static int add_temporary(struct planner *p)
{
    static const char *const folders[] = {"/tmp", "/var/tmp"};
    array_each (folder, folders) {
        struct resolved at;
        if (path_resolve(p->pool, *folder, &at, p->err) < 0)
            return -1;
        if (S_ISDIR(at.mode))
            rule_add(p, MOUNT_TEMP, RULE_BUILT_IN, &at, BY_DEFAULT);
    }
    return 0;
}

/* ssh and maven take the home from passwd, so a home there gets the private one as well. */
static int add_homes(struct planner *p)
{
    const struct caller *caller = p->facts->caller;
    struct resolved at = p->facts->home;
    struct origin origin = BUILT_IN("the private home");
    if (at.presence == PATH_FOUND && !S_ISDIR(at.mode))
        return fail(p->err, "the home %s is not a folder; set HOME to one", caller->home);
    rule_add(p, MOUNT_HOME, RULE_BUILT_IN, &at, origin)->text = p->plan->home_source;
    if (!caller->passwd_home || same(caller->passwd_home, caller->home))
        return 0;
    if (path_resolve(p->pool, caller->passwd_home, &at, p->err) < 0)
        return -1;
    if (S_ISDIR(at.mode) && at.owner == caller->uid &&
        !path_below(at.path, p->facts->workspace.path))
        rule_add(p, MOUNT_HOME, RULE_BUILT_IN, &at, origin)->text = p->plan->home_source;
    return 0;
}

/* A root in a file that does not match may use a variable that this run lacks. */
static int add_named_roots(struct planner *p, const struct policy_file *file)
{
    struct variables variables = p->policy->variables;
    vec_each (named, &file->settings) {
        struct setting root = *named;
        struct error ignored;
        if ((root.key != KEY_DATA_ROOT && root.key != KEY_CACHE_ROOT) ||
            file->layer == LAYER_FLAG || setting_resolve(p->pool, &root, &variables, &ignored) < 0)
            continue;
        if (rule_add_path(p, MOUNT_HIDE, RULE_ROOT, root.text, root.origin) < 0)
            return -1;
        if (root.key != KEY_DATA_ROOT)
            continue;
        /* The cache folder in a data root may be a link to another disk. */
        variables.data_root = root.text;
        if (rule_add_path(p, MOUNT_HIDE, RULE_ROOT | RULE_PLUMBING,
                          path_join(p->pool, root.text, "cache"), root.origin))
            return -1;
    }
    return 0;
}

static int add_roots(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    const char *usual[] = {
        caller_folder(p->pool, facts->caller, "XDG_DATA_HOME", ".local/share"),
        caller_folder(p->pool, facts->caller, "XDG_CACHE_HOME", ".cache"),
        path_join(p->pool, facts->caller->home, ".local/share/crewrt"),
        path_join(p->pool, facts->caller->home, ".cache/crewrt"),
    };
    array_each (root, usual)
        if ((root < usual + 2 || !same(*root, root[-2])) &&
            rule_add_path(p, MOUNT_HIDE, RULE_ROOT | RULE_PLUMBING, *root,
                          BUILT_IN("a default root")))
            return -1;
    vec_each (file, &p->policy->files.list)
        if (add_named_roots(p, file) < 0)
            return -1;
    vec_each (file, &p->policy->files.set_aside)
        if (add_named_roots(p, file) < 0)
            return -1;
    rule_add(p, MOUNT_HIDE, RULE_ROOT, &facts->cache_root,
             policy_get(p->policy, KEY_CACHE_ROOT) ? facts->cache_root_from
                                                   : BUILT_IN("the cache root"));
    rule_add(p, MOUNT_HIDE, RULE_ROOT | RULE_MADE, &facts->data_root,
             policy_get(p->policy, KEY_DATA_ROOT) ? facts->data_root_from
                                                  : BUILT_IN("the data root"));
    return 0;
}

static int protect_policy(struct planner *p, const char *path, unsigned flags)
{
    const char *cwd = p->facts->caller->cwd;
    return rule_add_path(p, MOUNT_PROTECT, flags | RULE_HOST_ONLY | RULE_PLUMBING,
                         path_join(p->pool, cwd ? cwd : "/", path), BUILT_IN("a policy file"));
}

static int protect_policies(struct planner *p)
{
    const struct policy_files *files = &p->policy->files;
    vec_each (folder, &files->folders)
        if (protect_policy(p, *folder, RULE_ABSENT) < 0)
            return -1;
    vec_each (file, &files->list)
        if (file->layer != LAYER_BUILT_IN && file->layer != LAYER_FLAG &&
            protect_policy(p, file->path, 0) < 0)
            return -1;
    vec_each (file, &files->set_aside)
        if (protect_policy(p, file->path, 0) < 0)
            return -1;
    return 0;
}

int gather_defaults(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    add_system(p);
    if (facts->purpose == PURPOSE_PROBE &&
        rule_add_path(p, MOUNT_READ, 0, facts->command.items[0], BY_DEFAULT) < 0)
        return -1;
    rule_add(p, MOUNT_WRITE, 0, &facts->workspace,
             policy_get(p->policy, KEY_WORKSPACE) ? facts->workspace_from
                                                  : BUILT_IN("the workspace"));
    if (facts->caller->uid == 0 && protect_proc(p) < 0)
        return -1;
    return add_temporary(p) < 0 || add_homes(p) < 0 || add_roots(p) < 0 ? -1 : protect_policies(p);
}
