/* Facts about the caller. */
#include "base/caller.h"

#include <errno.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"

/* Containers give an unknown uid HOME=/, which is no home. */
static const char *as_home(struct pool *pool, const char *path)
{
    const char *clean = path && *path == '/' ? path_clean(pool, path) : "/";
    if (!same(clean, "/") && !path_stays_below(clean + 1))
        clean = path_real(pool, clean);
    return same(clean, "/") ? NULL : clean;
}

static void take_account(struct pool *pool, const struct passwd *account, struct caller *caller)
{
    caller->user = pool_strdup(pool, account->pw_name);
    caller->passwd_home = as_home(pool, account->pw_dir);
    caller->passwd_line =
        pool_printf(pool, "%s:x:%u:%u:%.*s:%s:%s\n", account->pw_name, account->pw_uid,
                    account->pw_gid, (int)strcspn(account->pw_gecos, ":\n"), account->pw_gecos,
                    account->pw_dir, account->pw_shell);
}

/* The C library reports only its last source's answer, so "no entry" can hide a failure to read
 * /etc/passwd. That file is therefore read here too. Returns -1 with errno set. */
static int look_up_account(struct pool *pool, struct caller *caller)
{
    errno = 0;
    const struct passwd *account = getpwuid(caller->uid);
    if (account)
        take_account(pool, account, caller);
    else if (errno && errno != ENOENT && errno != ESRCH)
        return -1;
    char *text = read_file(pool, AT_FDCWD, "/etc/passwd", 1 << 28);
    FILE *file = text ? fmemopen(text, strlen(text) + 1, "r") : NULL;
    if (!file)
        return errno == ENOENT || caller->user ? 0 : -1;
    do
        account = fgetpwent(file);
    while (account && account->pw_uid != caller->uid);
    if (account && !caller->user)
        take_account(pool, account, caller);
    if (account)
        caller->passwd_line = NULL;
    (void)fclose(file);
    return 0;
}

int caller_identify(struct pool *pool, char **argv, struct caller *out, struct error *err)
{
    struct caller caller = {.uid = geteuid(), .gid = getegid(), .argv = argv};
    for (char **word = argv; *word; word++)
        vec_push(pool, &caller.arguments, pool_strdup(pool, *word));
    for (char **entry = environ; entry && *entry; entry++)
        vec_push(pool, &caller.environment, *entry);

    if (look_up_account(pool, &caller) < 0)
        return fail(err,
                    "cannot look up uid %u, whose home must be hidden: %m; try again once "
                    "`getent passwd %u` works",
                    caller.uid, caller.uid);
    if (!caller.user)
        caller.user = pool_printf(pool, "%u", caller.uid);
    caller.home = as_home(pool, environment_get(&caller.environment, "HOME"));
    if (!caller.home)
        caller.home =
            caller.passwd_home ? caller.passwd_home : path_join(pool, "/home", caller.user);

    char cwd[PATH_MAX];
    if (getcwd(cwd, sizeof(cwd)))
        caller.cwd = pool_strdup(pool, cwd);
    *out = caller;
    return 0;
}

void caller_forget_arguments(const struct caller *caller)
{
    for (size_t i = 1; i < caller->arguments.count; i++)
        explicit_bzero(caller->argv[i], strlen(caller->argv[i]));
}

const char *environment_get(const strings *environment, const char *name)
{
    vec_each (entry, environment) {
        const char *rest = after_prefix(*entry, name);
        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

const char *caller_folder(struct pool *pool, const struct caller *caller, const char *variable,
                          const char *usual)
{
    const char *base = environment_get(&caller->environment, variable);
    /* The XDG specification says to ignore a relative value. */
    if (!base || *base != '/')
        base = path_join(pool, caller->home, usual);
    return path_join(pool, base, "crewrt");
}

strings caller_search_path(struct pool *pool, const struct caller *caller)
{
    const char *path = environment_get(&caller->environment, "PATH");
    strings all = text_split(pool, path ? path : "", ':'), absolute = {0};
    vec_each (folder, &all)
        if (**folder == '/')
            vec_push(pool, &absolute, *folder);
    return absolute;
}
