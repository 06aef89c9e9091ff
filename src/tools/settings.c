/* Settings that lie at no fixed place, so that no policy can name them: those in an environment
 * that is shown whole, and those in the folders above the workspace. */
#include "tools/tools.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"

/* Returns whether there is anything of that name. */
static bool copy_if_there(struct exposure *e, const char *path, unsigned flags,
                          struct origin origin)
{
    struct resolved at;
    if (access(path, F_OK) < 0)
        return false;
    if (follow_trusted(e, path, &at) && S_ISREG(at.mode) && may_expose(e, &at))
        e->failed |= rule_add_private(e->p, path, flags | RULE_YIELDS, origin) < 0;
    return true;
}

void scrub_shown(struct exposure *e, const char *path, struct origin origin)
{
    /* What lies outside the hidden places is the machine's, and is readable anyway. */
    if (!same(layout_mount_at(&e->p->plan->layout, path)->path, "/"))
        copy_if_there(e, path, RULE_SCRUBBED, origin);
}

static void scrub_each(struct exposure *e, const char *prefix, bool is_conda, struct origin origin)
{
    static const char *const usual[] = {"pip.conf", ".env"};
    static const char *const condas[] = {".condarc", "condarc", "conda-meta/state", "etc/npmrc",
                                         "etc/conda/activate.d/env_vars.sh"};
    array_each (name, usual)
        scrub_shown(e, path_join(e->p->pool, prefix, *name), origin);
    array_each (name, condas)
        if (is_conda)
            scrub_shown(e, path_join(e->p->pool, prefix, *name), origin);
}

void scrub_environment(struct exposure *e, const char *prefix, bool is_conda, struct origin origin)
{
    const char *others = path_join(e->p->pool, prefix, "envs");
    strings names = {0};
    scrub_each(e, prefix, is_conda, origin);
    if (is_conda)
        (void)dir_list(e->p->pool, AT_FDCWD, others, &names);
    vec_each (name, &names)
        scrub_each(e, path_join(e->p->pool, others, *name), true, origin);
}

/* The rule for a missing file removes the copy that an earlier run got. */
static void copy_above(struct exposure *e, const char *path, unsigned flags, struct origin origin)
{
    if (!copy_if_there(e, path, flags, origin))
        rule_add(e->p, MOUNT_PRIVATE, RULE_YIELDS | RULE_PLUMBING,
                 &(struct resolved){path, .presence = PATH_MISSING}, origin)
            ->text = path;
}

void copy_settings_above(struct exposure *e, struct origin origin)
{
    static const char *const plain[] = {".tool-versions", ".python-version", ".ruby-version",
                                        ".node-version",  ".nvmrc",          ".editorconfig",
                                        "CLAUDE.md"};
    static const char *const scrubbed[] = {
        ".npmrc",  ".yarnrc",   ".yarnrc.yml", ".cargo/config.toml", ".cargo/config",
        "uv.toml", "mise.toml", ".mise.toml",  "rust-toolchain.toml"};
    struct planner *p = e->p;
    const char *home = p->facts->home.path, *folder = p->facts->workspace.path;
    while (path_below(folder, home) && !same(folder, home)) {
        folder = path_parent(p->pool, folder);
        if (layout_mount_at(&p->plan->layout, folder)->kind != MOUNT_HOME)
            continue;
        array_each (name, plain)
            copy_above(e, path_join(p->pool, folder, *name), 0, origin);
        /* The policies name those of the home itself. */
        array_each (name, scrubbed)
            if (!same(folder, home))
                copy_above(e, path_join(p->pool, folder, *name), RULE_SCRUBBED, origin);
    }
}
