/* The user's git configuration may name more files in the hidden home. Without them the identity,
 * or what git ignores, would differ inside, so they are re-allowed. */
#include "git/rules.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"

/* Git's pattern as one for fnmatch, whose * also matches a slash. */
static bool is_in_gitdir(const struct planner *p, const char *pattern, int flags)
{
    const char *in_home = after_prefix(pattern, "~/");
    buffer glob = {0};
    if (in_home)
        pattern = pool_printf(p->pool, "%s/%s", p->facts->home.path, in_home);
    pattern = pool_printf(p->pool, "%s%s%s", *pattern == '/' ? "" : "/**/", pattern,
                          has_suffix(pattern, "/") ? "*" : "");
    for (const char *c = pattern; *c; c += after_prefix(c, "**/") ? 3 : 1)
        buffer_add(p->pool, &glob, c, 1);
    return p->facts->git.dir && fnmatch(buffer_text(&glob), p->facts->git.dir, flags) == 0;
}

/* Conditions on the branch and on the remotes are left to git. */
static bool may_hold(const struct planner *p, const char *condition)
{
    const char *exact = after_prefix(condition, "gitdir:");
    const char *any_case = after_prefix(condition, "gitdir/i:");
    if (exact)
        return is_in_gitdir(p, exact, 0);
    return !any_case || is_in_gitdir(p, any_case, FNM_CASEFOLD);
}

static bool is_url_with_login(const char *text)
{
    const char *host = text && after_prefix(text, "http") ? strstr(text, "://") : NULL;
    return host && host[3 + strcspn(host + 3, "/@")] == '@';
}

/* Includes are where people keep what must stay out of their published dotfiles. */
static bool holds_secret(const git_entries *entries)
{
    static const char *const words[] = {"token", "pass", "secret", "extraheader"};
    vec_each (entry, entries) {
        array_each (word, words)
            if (strstr(entry->key, *word) ||
                (same(entry->key, "helper") && strstr(entry->value, *word)))
                return true;
        if (is_url_with_login(entry->subsection) || is_url_with_login(entry->value))
            return true;
    }
    return false;
}

static void show(struct planner *p, const struct git_file *named_in, const char *path)
{
    struct resolved at;
    struct error ignored;
    if (*path == '/' && path_resolve(p->pool, path, &at, &ignored) == 0 && S_ISREG(at.mode) &&
        !run_could_write(p->pool, p->facts, named_in->path))
        rule_add(p, MOUNT_READ, RULE_YIELDS, &at, BUILT_IN("git's configuration"));
}

/* Re-allows what `file` names, and returns the end of its includes, which follow it in the list. */
static const struct git_file *show_named(struct planner *p, const struct git_reader *reader,
                                         const struct git_file *file, const struct git_file *end)
{
    static const char *const keys[][2] = {
        {"core", "excludesfile"}, {"core", "attributesfile"}, {"commit", "template"}};
    vec_each (entry, &file->entries)
        array_each (key, keys) {
            const char *path = git_entry_path(reader, entry, (*key)[0], (*key)[1]);
            if (path)
                show(p, file, path);
        }
    const struct git_file *next = file + 1;
    while (next < end && next->depth > file->depth) {
        bool wanted = next->depth == file->depth + 1 && !holds_secret(&next->entries) &&
                      (!next->only_if || may_hold(p, next->only_if)) &&
                      !run_could_write(p->pool, p->facts, file->path);
        if (wanted)
            show(p, file, next->path);
        next = wanted ? show_named(p, reader, next, end) : next + 1;
    }
    return next;
}

int git_plan_user(struct planner *p, struct git_reader *reader, git_files *out)
{
    const struct caller *caller = p->facts->caller;
    const char *ours = caller_folder(p->pool, caller, "XDG_CONFIG_HOME", ".config");
    const char *paths[] = {"/etc/gitconfig",
                           path_join(p->pool, path_parent(p->pool, ours), "git/config"),
                           path_join(p->pool, caller->home, ".gitconfig"),
                           environment_get(&caller->environment, "GIT_CONFIG_GLOBAL")};
    array_each (path, paths)
        if (*path && **path == '/' && git_files_read(reader, *path, out) < 0)
            return -1;
    const struct git_file *end = out->items + out->count;
    for (const struct git_file *file = out->items; file < end;)
        file = show_named(p, reader, file, end);
    return 0;
}
