/* Says why a suggestion may be unwise. The command may ask for a file only to have it suggested. */
#include "learn/suggest.h"

#include <fnmatch.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

enum {
    WALK_LIMIT = 20000 /* entries in a folder that is suggested whole */
};

/* clang-format off */
/* These folders hold the files of many programs or people. */
static const char *const shared_folders[] = {
    "/*", "/home/*", "/var/*", "/run/user", "/run/user/*", "/run/media", "/run/media/*", "/media/*",
    "/mnt/?", "~/.config", "~/.cache", "~/.local", "~/.local/share", "~/.local/state", "~/[!.]*",
};
static const char *const system_folders[] = {"/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin",
                                             "/sys", "/usr"};
/* clang-format on */

/* Whether a line of [suggest] has a pattern for the name. */
static bool matches(const struct host_facts *facts, enum key key, const char *name)
{
    AUTO_POOL struct pool scratch = {0};
    setting_each (line, &facts->policy, key) {
        strings patterns = text_split(&scratch, line->text, ' ');
        vec_each (pattern, &patterns)
            if (fnmatch(*pattern, name, FNM_CASEFOLD) == 0)
                return true;
    }
    return false;
}

/* Checks each folder of the path below the home. The user chose the names above, and a home may
 * itself be a repository. */
static const char *check_the_way(struct pool *pool, const struct host_facts *facts,
                                 const char *path)
{
    struct stat st;
    for (; !path_below(facts->home.path, path) && !path_below(facts->caller->home, path);
         path = path_parent(pool, path)) {
        const char *name = path_name(path), *parent = path_parent(pool, path);
        bool in_settings = has_suffix(parent, "/.config") || has_suffix(parent, "/.local/share");
        if (matches(facts, KEY_SUGGEST_SECRET, name) ||
            (in_settings && matches(facts, KEY_SUGGEST_SECRET_SETTINGS, name)) ||
            (matches(facts, KEY_SUGGEST_AGENT_FOLDER, path_name(parent)) &&
             matches(facts, KEY_SUGGEST_AGENT_SECRET, name)))
            return "secrets are kept there";
        if (!path_below(path, facts->workspace.path) &&
            (has_suffix(name, ".git") || lstat(path_join(pool, path, ".git"), &st) == 0))
            return "it belongs to another repository";
    }
    return NULL;
}

struct search {
    const struct host_facts *facts;
    size_t seen;
    const char *found;
};

static int check_entry(const struct tree_entry *entry, void *context)
{
    struct search *search = context;
    if (++search->seen > WALK_LIMIT)
        search->found = "it holds too many files to check for secrets";
    else if (same(entry->name, ".git"))
        search->found = "it holds another repository";
    else if (entry->depth && (matches(search->facts, KEY_SUGGEST_SECRET, entry->name) ||
                              matches(search->facts, KEY_SUGGEST_AGENT_FOLDER, entry->name)))
        search->found = "it holds a file whose name suggests a secret";
    else if (S_ISSOCK(entry->stat.stx_mode))
        search->found = "it holds a socket of the host's";
    return search->found ? -1 : 0;
}

static const char *check_folder(struct pool *pool, const struct host_facts *facts, const char *path)
{
    const char *in_home = path_below(path, facts->home.path);
    const char *shown = in_home ? pool_printf(pool, "~/%s", in_home) : path;
    struct search search = {facts};
    if (matches(facts, KEY_SUGGEST_AGENT_FOLDER, path_name(path)))
        return "secrets are kept there";
    array_each (shared, shared_folders)
        if (fnmatch(*shared, shown, FNM_CASEFOLD | FNM_PATHNAME) == 0)
            return "it holds the files of many programs";
    AUTO_FD int dir = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (dir >= 0 && tree_walk(dir, ".", &(struct tree_walk){check_entry, &search}) == 0)
        return NULL;
    return search.found ? search.found : "it cannot be searched for secrets";
}

static bool runs_on_the_host(struct pool *pool, const struct host_facts *facts, const char *path)
{
    strings folders = caller_search_path(pool, facts->caller);
    array_each (folder, system_folders)
        vec_push(pool, &folders, *folder);
    vec_each (folder, &folders) {
        const char *real = path_real(pool, path_join(pool, "/", *folder));
        if (path_below(path, real) || path_below(real, path))
            return true;
    }
    return false;
}

const char *caution_about(struct pool *pool, const struct host_facts *facts, const char *path,
                          bool writes)
{
    const char *account = facts->caller->passwd_home, *found;
    const char *roots[] = {facts->data_root.path, facts->cache_root.path};
    struct resolved at;
    struct error ignored;
    if (path_resolve(pool, path, &at, &ignored) < 0 || at.presence != PATH_FOUND)
        return "it is not there now";
    if (path_below(facts->home.path, at.path) || (account && path_below(account, at.path)))
        return "it is or holds the home";
    array_each (root, roots)
        if (path_below(at.path, *root) || path_below(*root, at.path))
            return "crewrt keeps other repos and their state there";
    if (!S_ISREG(at.mode) && !S_ISDIR(at.mode))
        return "it is a socket or a device, which leads out of the sandbox";
    if ((found = check_the_way(pool, facts, path)) || (found = check_the_way(pool, facts, at.path)))
        return found;
    if (writes && runs_on_the_host(pool, facts, at.path))
        return "the host runs what lies there";
    return S_ISDIR(at.mode) ? check_folder(pool, facts, at.path) : NULL;
}

const struct rule *deliberate_rule(const struct layout *layout, const char *path, bool writes)
{
    const struct rule *found = NULL;
    vec_each (rule, &layout->rules)
        if (((rule->kind == MOUNT_HIDE && !(rule->flags & RULE_BUILT_IN)) ||
             (rule->kind == MOUNT_PROTECT && writes)) &&
            path_below(path, rule->at.path))
            found = rule;
    return found;
}
