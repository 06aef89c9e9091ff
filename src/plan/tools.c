/* The step of planning that brings in the user's set-up, and its two smallest parts. */
#include "plan/tools.h"

#include <grp.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/text.h"

enum {
    DATABASE_LIMIT = 16 << 20
};

/* A value may be a list, as SSL_CERT_DIR's is. environment.c reports what stays hidden. */
static void expose_kept_paths(struct exposure *e)
{
    struct planner *p = e->p;
    setting_each (keep, p->policy, KEY_ENV_KEEP_PATH) {
        const char *value = environment_get(&p->facts->caller->environment, keep->text);
        strings paths = text_split(p->pool, value ? value : "", ':');
        struct resolved at;
        vec_each (path, &paths)
            if (follow_trusted(e, *path, &at))
                expose(e, &at, keep->origin);
    }
}

static void add_first_line(struct exposure *e, const char *path, const char *line)
{
    struct planner *p = e->p;
    struct resolved at;
    const char *text = follow_trusted(e, path, &at) && is_shown(&p->plan->layout, &at)
                           ? read_file(p->pool, AT_FDCWD, at.path, DATABASE_LIMIT)
                           : NULL;
    if (text)
        rule_add(p, MOUNT_TEXT, 0, &at, BUILT_IN("the caller's account"))->text =
            pool_printf(p->pool, "%s%s", line, text);
}

/* sssd and systemd answer on sockets that are hidden, so the files must hold the answer. */
static void name_account(struct exposure *e)
{
    struct planner *p = e->p;
    const struct caller *caller = p->facts->caller;
    if (!caller->passwd_line)
        return;
    add_first_line(e, "/etc/passwd", caller->passwd_line);
    const struct group *group = getgrgid(caller->gid);
    if (group)
        add_first_line(e, "/etc/group",
                       pool_printf(p->pool, "%s:x:%u:\n", group->gr_name, group->gr_gid));
}

int plan_tools(struct planner *p)
{
    struct layout *layout = &p->plan->layout;
    size_t before = layout->rules.count;
    struct exposure e = exposure_begin(p);
    expose_kept_paths(&e);
    expose_programs(&e);
    name_account(&e);
    if (git_expose_user(&e) < 0)
        return -1;
    plan_links(&e);
    if (layout->rules.count > before)
        layout_decide(p->pool, layout);
    return 0;
}
