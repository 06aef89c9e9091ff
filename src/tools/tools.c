/* The step of planning that brings in the user's set-up, with keep-path and the user's account. */
#include "tools/tools.h"

#include <grp.h>
#include <sys/stat.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "policy/lock.h"

enum {
    DATABASE_LIMIT = 16 << 20
};

/* A value may be a list, as SSL_CERT_DIR's is, or have options, as NODE_OPTIONS does. */
static strings paths_of(const struct planner *p, const char *variable)
{
    struct pool *pool = p->pool;
    const char *value = environment_get(&p->facts->caller->environment, variable);
    if (!value)
        return (strings){0};
    strings paths = text_split(pool, value, ':');
    for (const char *at = value; (at = strpbrk(at, " =\"")); at++)
        if (at[1] == '/')
            vec_push(pool, &paths,
                     pool_strndup(pool, at + 1, strcspn(at + 1, *at == '"' ? "\"" : " ")));
    return paths;
}

/* Authorities come in several forms that are all named *.pem, as a private key may be too. */
static bool is_public(struct exposure *e, const struct resolved *at)
{
    if (has_suffix(at->path, ".pem") && !secret_place_at(e->p, &e->secrets, at->path))
        return holds_no_key(e->p->pool, at->path, "");
    return !is_secret(e, at) || is_certificate(e->p->pool, at->path);
}

/* What stays hidden is reported later, by keep_path(). */
static void expose_kept_paths(struct exposure *e)
{
    struct planner *p = e->p;
    setting_each (keep, p->policy, KEY_ENV_KEEP_PATH) {
        strings paths = paths_of(p, keep->text);
        struct resolved at;
        vec_each (path, &paths)
            if (follow_trusted(e, *path, &at) && !is_shown(&p->plan->layout, &at) &&
                is_public(e, &at))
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
static void add_account_lines(struct exposure *e)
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

/* Settings under /usr are the machine's, and are read where they lie, as those under /etc are. */
static void leave_machines_files(struct planner *p)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && (rule->flags & RULE_BUILT_IN) &&
            S_ISREG(rule->at.mode) && path_below(rule->at.path, "/usr") &&
            mount_is_system(
                layout_mount_at(&p->plan->layout, path_parent(p->pool, rule->at.path)))) {
            rule->flags |= RULE_WITHHELD;
            rule->skipped = "it belongs to the machine, and is readable as it is";
        }
}

/* A variable that names a hidden file would break its tool, which does better without it. */
static void keep_path(struct planner *p, const struct setting *keep)
{
    const char *value = environment_get(&p->facts->caller->environment, keep->text);
    strings paths = paths_of(p, keep->text);
    struct stat st;
    vec_each (path, &paths)
        if (**path == '/' && stat(*path, &st) == 0 && !S_ISCHR(st.st_mode) &&
            !is_readable_inside(p, *path)) {
            planner_warn(p, "%s is not passed, because %s stays hidden; see crewrt explain %s",
                         keep->text, *path, *path);
            return;
        }
    if (value)
        variable_put(p, keep->text, value, keep->origin);
}

static int expose_user_setup(struct planner *p)
{
    struct exposure e = exposure_begin(p);
    leave_machines_files(p);
    expose_kept_paths(&e);
    expose_programs(&e);
    expose_installed(&e);
    add_account_lines(&e);
    if (check_typed(&e) < 0 || e.failed)
        return -1;
    plan_links(p);
    layout_decide(p->pool, &p->plan->layout);
    setting_each (keep, p->policy, KEY_ENV_KEEP_PATH)
        keep_path(p, keep);
    return 0;
}

static int read_contents(struct planner *p)
{
    return plan_nesting(p) < 0 ? -1 : plan_mentions(p);
}

const struct feature tools_feature = {
    .parse = tools_parse,
    .complete = grant_typed,
    .plan = {[PLAN_FOLLOW] = expose_user_setup, [PLAN_CONTENTS] = read_contents},
};
