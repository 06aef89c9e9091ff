/* Group membership for [match] group, and --user. Other runs never look up a group. */
#include "base/account.h"

#include <fnmatch.h>
#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"

static bool any_matches(struct pool *pool, const gid_t *groups, int count, const char *pattern)
{
    for (int i = 0; i < count; i++) {
        const struct group *group = getgrgid(groups[i]);
        if ((group && fnmatch(pattern, group->gr_name, 0) == 0) ||
            same(pattern, pool_printf(pool, "%u", groups[i])))
            return true;
    }
    return false;
}

/* Both the database's groups and the process's count. A session keeps the groups that it had at
 * login, and a service can be given groups that the database does not know of. */
bool account_is_in_group(const struct caller *caller, const char *pattern)
{
    AUTO_POOL struct pool pool = {0};
    int room = (int)sysconf(_SC_NGROUPS_MAX) + 1, count = room;
    gid_t *groups = pool_alloc(&pool, (size_t)room * sizeof(*groups));
    const struct passwd *account = getpwuid(caller->uid);
    if (account && getgrouplist(caller->user, account->pw_gid, groups, &count) > 0 &&
        any_matches(&pool, groups, count, pattern))
        return true;
    return any_matches(&pool, &caller->gid, 1, pattern) ||
           (caller->uid == geteuid() &&
            any_matches(&pool, groups, getgroups(room, groups), pattern));
}

static int assume(struct pool *pool, const char *name, struct caller *caller, struct error *err)
{
    uint64_t number;
    const struct passwd *account = getpwnam(name);
    if (!account && parse_count(name, &number) && number == (uid_t)number)
        account = getpwuid((uid_t)number);
    if (!account)
        return fail(err, "--user %s: there is no such user; getent passwd lists them", name);
    if (account->pw_uid == caller->uid)
        return 0;
    caller->uid = account->pw_uid;
    caller->gid = account->pw_gid;
    caller->user = pool_strdup(pool, account->pw_name);
    const char *home = path_join(pool, "/", account->pw_dir);
    caller->passwd_home = same(home, "/") ? NULL : home;
    caller->home = caller->passwd_home ? home : path_join(pool, "/home", caller->user);

    strings environment = {0};
    vec_push(pool, &environment, pool_printf(pool, "HOME=%s", caller->home));
    vec_each (entry, &caller->environment)
        if (!after_prefix(*entry, "XDG_") && !after_prefix(*entry, "HOME="))
            vec_push(pool, &environment, *entry);
    caller->environment = environment;
    if (geteuid() == 0 && (initgroups(caller->user, caller->gid) < 0 || setgid(caller->gid) < 0 ||
                           setuid(caller->uid) < 0))
        return fail(err, "--user %s: cannot become that user: %m", name);
    return 0;
}

const struct caller *account_assume(struct pool *pool, const char *name,
                                    const struct caller *caller, struct error *err)
{
    struct caller *other = pool_alloc(pool, sizeof(*other));
    *other = *caller;
    return assume(pool, name, other, err) < 0 ? NULL : other;
}
