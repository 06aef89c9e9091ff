/* filesystem.programs: the folders on the caller's PATH, and what their programs need. Nothing that
 * a run could have written is believed: not a link, a #! line, or the mark of an environment. */
#include "tools/tools.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "policy/lock.h"

enum {
    ENTRY_LIMIT = 20000,
};

struct finder {
    struct exposure *e;
    struct planner *p;
    struct origin origin;
    strings prefixes, wholes; /* the prefixes that were examined, and those that are shown whole */
    bool one_by_one; /* the folder that is being scanned holds projects, and so stays hidden */
};

/* The system's packaged folders hold thousands of entries, and lead nowhere that is hidden. */
static bool is_packaged(const char *path)
{
    static const char *const folders[] = {"/bin",       "/sbin",    "/usr/bin",   "/usr/sbin",
                                          "/usr/games", "/usr/lib", "/nix/store", "/gnu/store"};
    array_each (folder, folders)
        if (path_below(path, *folder))
            return true;
    return false;
}

/* Shows a part of `prefix`, but not through a link that leaves it. */
static void show_part(struct finder *f, const char *prefix, const char *name)
{
    struct resolved at = {path_join(f->p->pool, prefix, name)};
    if (!is_shown(&f->p->plan->layout, &at) && follow_trusted(f->e, at.path, &at) &&
        path_below(at.path, prefix))
        expose(f->e, &at, f->origin);
}

static void show_beside(struct finder *f, const char *folder);

/* A virtual environment takes its standard library from the interpreter that made it. */
static void show_base(struct finder *f, const char *mark, const struct setting *base)
{
    struct pool *pool = f->p->pool;
    const char *text = read_file(pool, AT_FDCWD, mark, 1 << 16);
    const char *start = pool_printf(pool, "%s = ", base->text);
    strings lines = text_split(pool, text ? text : "", '\n');
    struct resolved at;
    vec_each (line, &lines) {
        const char *folder = after_prefix(*line, start);
        if (folder && follow_trusted(f->e, text_trim(pool_strdup(pool, folder)), &at))
            show_beside(f, at.path);
    }
}

/* A virtual environment or a toolchain is of no use in parts. */
static bool show_whole(struct finder *f, const char *prefix, int dir)
{
    setting_each (mark, f->p->policy, KEY_TOOLCHAIN_MARK) {
        struct resolved at;
        if (faccessat(dir, mark->text, F_OK, 0) < 0 ||
            !follow_trusted(f->e, path_join(f->p->pool, prefix, mark->text), &at) ||
            !is_trusted(f->e, at.path))
            continue;
        setting_each (base, f->p->policy, KEY_TOOLCHAIN_BASE)
            if (same(base->group, mark->group))
                show_base(f, at.path, base);
        if (!follow_trusted(f->e, prefix, &at) || !expose(f->e, &at, f->origin))
            return false;
        guard_toolchain(f->e, at.path, mark);
        return true;
    }
    return false;
}

/* Shows what the programs in a real folder expect to find around it. */
static void show_beside(struct finder *f, const char *folder)
{
    static const char *const parts[] = {"lib", "lib64", "libexec"};
    struct pool *pool = f->p->pool;
    const char *prefix = path_parent(pool, folder), *name = path_name(folder);
    setting_each (around, f->p->policy, KEY_TOOLCHAIN_AROUND) {
        const char *found = strstr(folder, pool_printf(pool, "/%s/", around->text));
        if (found)
            show_part(f, path_clean(pool, pool_strndup(pool, folder, (size_t)(found - folder))),
                      around->text);
    }
    if ((!same(name, "bin") && !same(name, "sbin")) || is_packaged(folder) ||
        strings_contain(&f->prefixes, prefix))
        return;
    vec_push(pool, &f->prefixes, prefix);
    AUTO_FD int dir = open_direct(AT_FDCWD, prefix, O_PATH | O_DIRECTORY);
    if (show_whole(f, prefix, dir)) {
        vec_push(pool, &f->wholes, prefix);
        return;
    }
    array_each (part, parts)
        if (faccessat(dir, *part, F_OK, 0) == 0)
            show_part(f, prefix, *part);
    /* A program finds its base through the mark file, so that is shown even if the rest is not. */
    setting_each (mark, f->p->policy, KEY_TOOLCHAIN_MARK)
        if (policy_find(f->p->policy, KEY_TOOLCHAIN_BASE, mark->group, LAYER_FLAG) &&
            faccessat(dir, mark->text, F_OK, 0) == 0)
            show_part(f, prefix, mark->text);
}

/* The program on the #! line of the script at a real path, or NULL if it is not to be followed. */
static const char *interpreter_of(struct finder *f, const char *path)
{
    AUTO_FD int fd = open_direct(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const char *program = read_interpreter(f->p->pool, fd);
    return !program || is_packaged(program) || !is_trusted(f->e, path) ? NULL : program;
}

static bool is_program(const struct resolved *at)
{
    return S_ISREG(at->mode) && (at->mode & 0111);
}

/* A virtual environment's interpreter is a link, and the environment is where that lies. */
static void show_around(struct finder *f, const struct resolved *at)
{
    vec_each (link, &at->links)
        show_beside(f, path_parent(f->p->pool, link->path));
    show_beside(f, path_parent(f->p->pool, at->path));
}

static void show_program(struct finder *f, const char *path)
{
    for (int depth = 0; path && !is_packaged(path) && depth <= INTERPRETER_LIMIT; depth++) {
        struct resolved at;
        if (!follow_trusted(f->e, path, &at) || !is_program(&at) || !expose(f->e, &at, f->origin))
            return;
        show_around(f, &at);
        path = interpreter_of(f, at.path);
    }
}

void expose_program_needs(struct exposure *e, const struct resolved *at, struct origin origin)
{
    struct finder f = {e, e->p, origin};
    show_around(&f, at);
    show_program(&f, is_packaged(at->path) ? NULL : interpreter_of(&f, at->path));
}

const char *link_end(struct pool *pool, const char *folder, const char *target)
{
    for (const char *rest; (rest = after_prefix(target, "../")) && *rest != '/'; target = rest)
        folder = path_parent(pool, folder);
    return path_join(pool, folder, target);
}

/* Warns of a link such as .venv/bin/python, in whose place the system's would run unnoticed. */
static bool warn_if_hidden(struct finder *f, const char *link, const char *end)
{
    struct pool *pool = f->p->pool;
    struct resolved at;
    if (!follow_trusted(f->e, end, &at) || !is_program(&at) || is_shown(&f->p->plan->layout, &at) ||
        !may_expose(f->e, &at))
        return false;
    vec_each (shown, &f->e->shown)
        if (path_below(at.path, *shown))
            return false;
    const char *folder = path_parent(pool, end), *prefix = path_parent(pool, folder);
    bool in_bin = same(path_name(folder), "bin") && follow_trusted(f->e, prefix, &at) &&
                  may_expose(f->e, &at);
    const char *wanted = in_bin ? prefix : end;
    planner_warn(f->p,
                 "%s will not run inside: it leads to a hidden file, and a run could have planted "
                 "it; if you made it, %s",
                 link,
                 policy_advice(pool, f->p->policy, KEY_READ, wanted,
                               pool_printf(pool, "add --read %s", text_for_shell(pool, wanted))));
    return true;
}

/* The tree around a folder, if all of that tree is visible and so needs no rules; or NULL. */
static const char *whole_around(const struct finder *f, const char *folder)
{
    const struct mount *in = layout_mount_at(&f->p->plan->layout, folder);
    const char *prefix = path_parent(f->p->pool, folder);
    if (strings_contain(&f->wholes, prefix))
        return prefix;
    bool named = in->kind == MOUNT_READ || in->kind == MOUNT_WRITE || in->kind == MOUNT_PRIVATE;
    return named && !mount_is_system(in) && !same(in->path, folder) ? in->path : NULL;
}

static void scan(struct finder *f, const char *folder, bool trusted)
{
    struct pool *pool = f->p->pool;
    const char *whole = whole_around(f, folder);
    AUTO_DIR DIR *dir = opendir(folder);
    size_t count = 0;
    for (struct dirent *entry; dir && (entry = dir_next(dir));) {
        if (++count > ENTRY_LIMIT) {
            planner_warn(f->p,
                         "%s has more than 20,000 entries, and the rest are not followed; add a "
                         "read rule for what they need",
                         folder);
            return;
        }
        const char *path = path_join(pool, folder, entry->d_name);
        const char *target =
            entry->d_type == DT_REG ? NULL : read_link(pool, dirfd(dir), entry->d_name);
        const char *end = target ? link_end(pool, folder, target) : path;
        if (trusted && !target && same(entry->d_name, ".env"))
            scrub_shown(f->e, path, f->origin);
        /* A link to a neighbour needs nothing more than that neighbour does. */
        if ((whole && path_below(end, whole)) || (target && !strchr(target, '/') && !f->one_by_one))
            continue;
        if (trusted && f->one_by_one)
            show_program(f, path);
        else if (trusted)
            show_program(f, entry->d_type == DT_REG ? interpreter_of(f, path) : end);
        else if (target && warn_if_hidden(f, path, end))
            return;
    }
}

void expose_needs(struct exposure *e, const char *folder, struct origin origin)
{
    struct finder f = {e, e->p, origin};
    scan(&f, folder, is_trusted(e, folder));
}

static bool show_folder(struct finder *f, const char *entry, struct resolved *at)
{
    if (is_packaged(entry) || !follow_trusted(f->e, entry, at) || !S_ISDIR(at->mode))
        return false;
    if (same(at->path, f->p->facts->home.path))
        planner_warn(f->p, "the home is on PATH, but stays hidden; move its programs to ~/bin");
    f->one_by_one = !expose(f->e, at, f->origin);
    if (f->one_by_one)
        return path_below(f->p->facts->workspace.path, at->path) &&
               !same(at->path, f->p->facts->home.path) && is_trusted(f->e, at->path);
    if (is_packaged(at->path))
        return false;
    show_beside(f, at->path);
    return true;
}

void expose_programs(struct exposure *e)
{
    struct planner *p = e->p;
    const struct setting *setting = policy_get(p->policy, KEY_PROGRAMS);
    const char *path = environment_get(&p->facts->caller->environment, "PATH");
    if (!setting->number || !path)
        return;
    struct finder f = {e, p, setting->origin};
    strings entries = text_split(p->pool, path, ':'), seen = {0}, untrusted = {0};
    vec_each (entry, &entries) {
        struct resolved at;
        if (!show_folder(&f, *entry, &at) || strings_contain(&seen, at.path))
            continue;
        vec_push(p->pool, &seen, at.path);
        if (is_trusted(e, at.path))
            scan(&f, at.path, true);
        else
            vec_push(p->pool, &untrusted, at.path);
    }
    f.one_by_one = false;
    /* Untrusted folders come last, when it is known what stays hidden. */
    vec_each (folder, &untrusted)
        scan(&f, *folder, false);
    copy_settings_above(e);
}
