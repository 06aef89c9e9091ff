/* Facts about the caller. */
#include "base/caller.h"

#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

/* Containers give an unknown uid HOME=/, which is no home. */
static const char *as_home(struct pool *pool, const char *path)
{
    const char *clean = path && *path == '/' ? path_clean(pool, path) : "/";
    return same(clean, "/") ? NULL : clean;
}

struct caller caller_identify(struct pool *pool, char **argv)
{
    struct caller caller = {.uid = geteuid(), .gid = getegid(), .argv = argv};
    for (char **word = argv; *word; word++)
        vec_push(pool, &caller.arguments, pool_strdup(pool, *word));
    for (char **entry = environ; entry && *entry; entry++)
        vec_push(pool, &caller.environment, *entry);

    const struct passwd *account = getpwuid(caller.uid);
    caller.user =
        account ? pool_strdup(pool, account->pw_name) : pool_printf(pool, "%u", caller.uid);
    caller.passwd_home = account ? as_home(pool, account->pw_dir) : NULL;
    caller.home = as_home(pool, environment_get(&caller.environment, "HOME"));
    if (!caller.home)
        caller.home =
            caller.passwd_home ? caller.passwd_home : path_join(pool, "/home", caller.user);

    char cwd[PATH_MAX];
    if (getcwd(cwd, sizeof(cwd)))
        caller.cwd = pool_strdup(pool, cwd);
    return caller;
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
