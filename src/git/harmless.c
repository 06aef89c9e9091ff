/* The settings that git and editors write in everyday use are listed, and all else is suspect. */
#include "git/disarm.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "git/repository.h"

static const char *const harmless[][2] = {
    {"advice", "*"},
    {"author", "*"},
    {"branch", "description"},
    {"branch", "github-pr-*"},
    {"branch", "merge"},
    {"branch", "*-merge-base"},
    {"branch", "rebase"},
    {"branch", "autosetup*"},
    {"color", "*"},
    {"commit", "gpgsign"},
    {"commit", "verbose"},
    {"committer", "*"},
    {"core", "abbrev"},
    {"core", "autocrlf"},
    {"core", "bare"},
    {"core", "commitgraph"},
    {"core", "eol"},
    {"core", "filemode"},
    {"core", "ignorecase"},
    {"core", "logallrefupdates"},
    {"core", "multipackindex"},
    {"core", "precomposeunicode"},
    {"core", "preloadindex"},
    {"core", "quotepath"},
    {"core", "repositoryformatversion"},
    {"core", "safecrlf"},
    {"core", "sharedrepository"},
    {"core", "sparsecheckout*"},
    {"core", "splitindex"},
    {"core", "symlinks"},
    {"core", "untrackedcache"},
    {"core", "whitespace"},
    {"diff", "algorithm"},
    {"diff", "renames"},
    {"extensions", "objectformat"},
    {"extensions", "preciousobjects"},
    {"extensions", "relativeworktrees"},
    {"extensions", "submodulepathconfig"},
    {"extensions", "worktreeconfig"},
    {"feature", "*"},
    {"fetch", "prune*"},
    {"fetch", "recursesubmodules"},
    {"gc", "auto*"},
    {"index", "*"},
    {"init", "defaultbranch"},
    {"lfs", "access"},
    {"lfs", "locksverify"},
    {"lfs", "repositoryformatversion"},
    {"log", "excludedecoration"},
    {"maintenance", "auto"},
    {"maintenance", "strategy"},
    {"merge", "conflictstyle"},
    {"merge", "ff"},
    {"pull", "ff"},
    {"pull", "rebase"},
    {"push", "autosetupremote"},
    {"push", "default"},
    {"push", "followtags"},
    {"rebase", "autosquash"},
    {"rebase", "autostash"},
    {"receive", "denynonfastforwards"},
    {"remote", "fetch"},
    {"remote", "gh-resolved"},
    {"remote", "mirror"},
    {"remote", "partialclonefilter"},
    {"remote", "promisor"},
    {"remote", "prune"},
    {"remote", "tagopt"},
    {"rerere", "*"},
    {"submodule", "active"},
    {"submodule", "branch"},
    {"submodule", "ignore"},
    {"submodule", "recurse"},
    {"submodule", "shallow"},
    {"tag", "gpgsign"},
    {"tag", "sort"},
    {"user", "*"},
};

static bool is_remote_url(const char *url)
{
    static const char *const schemes[] = {"https://", "http://", "ssh://", "git://"};
    const char *end = url + strspn(url, LETTERS DIGITS "@._-");
    array_each (scheme, schemes)
        if (after_prefix(url, *scheme))
            return true;
    return *url != '-' && end > url && *end == ':' && end[1] != ':' && !after_prefix(end, "://");
}

static bool is_out_of_reach(struct git_turn *t, const char *path)
{
    return !git_can_write(t->audit, path) && !git_lies_in(&t->audit->own, path) &&
           !path_below(path, "/proc") && !path_below(path, "/dev");
}

/* A bystander is only reported, so it is enough that the repository it leads to is as well. */
static bool is_reviewed_too(struct git_turn *t, const char *folder)
{
    const char *tree = same(path_name(folder), ".git") ? path_parent(t->pool, folder) : folder;
    return git_can_write(t->audit, tree) &&
           (git_mode(&t->reader, tree, ".git", 0) || is_git_folder(&t->reader, tree)) &&
           git_path_add(t->audit, GIT_ENTRY, path_join(t->pool, tree, ".git"), NULL);
}

/* A push to a folder runs that folder's hooks, so the command must not be able to write them. */
static bool is_safe_url(struct git_turn *t, const char *url)
{
    const char *path =
        after_prefix(url, "file://") && !strchr(url, '%') ? url + strlen("file://") : url;
    struct resolved at;
    struct error ignored;
    if (is_remote_url(url))
        return true;
    if (*path != '/' || path_resolve(t->pool, path_clean(t->pool, path), &at, &ignored) < 0)
        return false;
    vec_each (link, &at.links)
        if (!is_out_of_reach(t, link->path))
            return false;
    if (t->path->repo && git_must_not_undo(t) && is_reviewed_too(t, at.path))
        return true;
    const struct watched_path *entry =
        git_path_find(t->audit, GIT_ENTRY, path_join(t->pool, at.path, ".git"), NULL);
    return is_out_of_reach(t, at.path) || (entry && entry->is_root);
}

/* A checkout writes to core.worktree, so that folder must point back here, or be empty. */
static bool is_own_work_tree(struct git_turn *t, const char *value)
{
    const char *tree = git_real(&t->reader, t->path->repo->dir, value);
    const char *back = git_pointer_read(&t->reader, tree, ".git", "gitdir: ");
    strings names = {0};
    if (strstr(pool_printf(t->pool, "%s/", tree), "/.git/"))
        return false;
    if (back)
        return same(git_real(&t->reader, back, ""), t->path->repo->dir);
    (void)dir_list(t->pool, AT_FDCWD, tree, &names);
    return !names.count && git_can_write(t->audit, tree);
}

/* A later git may give a meaning to such a value under any key, as it did for refStorage. */
static bool holds_path_or_url(const char *value)
{
    static const char *const starts[] = {"/", "~", "./", "../", "%(", ":("};
    array_each (start, starts)
        if (after_prefix(value, *start))
            return true;
    return strstr(value, "://");
}

/* `remotes` is sorted. Git takes any other remote name for the path of a folder. */
static bool is_harmless(struct git_turn *t, const strings *remotes, const struct git_entry *entry)
{
    /* config.worktree adds to a repository's settings, whose remotes it must not lead elsewhere. */
    bool is_addition = same(path_name(t->path->at.path), "config.worktree");
    const char *value = entry->value;
    if (git_entry_is(entry, "remote", "url") || git_entry_is(entry, "remote", "pushurl") ||
        git_entry_is(entry, "submodule", "url"))
        return !is_addition && is_safe_url(t, value);
    if (git_entry_is(entry, "branch", "remote") || git_entry_is(entry, "branch", "pushremote") ||
        git_entry_is(entry, "remote", "pushdefault") ||
        git_entry_is(entry, "extensions", "partialclone"))
        return same(value, ".") || sorted_contain(remotes, value) ||
               (!is_addition && is_remote_url(value));
    if (git_entry_is(entry, "submodule", "update"))
        return *value != '!';
    if (git_entry_is(entry, "core", "worktree"))
        return t->path->repo && is_own_work_tree(t, value);
    if (git_entry_is(entry, "core", "fsmonitor")) /* git's own daemon */
        return same(value, "true") || same(value, "false");
    if (git_entry_is(entry, "extensions", "refstorage"))
        return same(value, "files") || same(value, "reftable");
    array_each (key, harmless)
        if (git_entry_is(entry, (*key)[0], (*key)[1]))
            return !holds_path_or_url(value);
    return false;
}

/* Git ignores a remote whose name starts with a slash, and takes that name for a path. */
bool git_entry_is_remote(const struct git_entry *entry)
{
    return git_entry_is(entry, "remote", "url") && entry->subsection && *entry->subsection &&
           *entry->subsection != '/';
}

const char *git_entry_identity(struct pool *pool, const struct git_entry *entry)
{
    return pool_printf(pool, "%s\n%s", git_entry_name(pool, entry), entry->value);
}

/* With `excused` NULL, every remote with a URL counts; otherwise only those that will keep it. */
static git_entries find_suspects(struct git_turn *t, const git_entries *entries,
                                 const strings *excused)
{
    strings remotes = {0};
    git_entries found = {0};
    vec_each (entry, entries)
        if (git_entry_is_remote(entry) && *entry->value &&
            (!excused || is_harmless(t, &remotes, entry) ||
             sorted_contain(excused, git_entry_identity(t->pool, entry))))
            vec_push(t->pool, &remotes, entry->subsection);
    vec_sort(&remotes, compare_strings);
    vec_each (entry, entries)
        if (!is_harmless(t, &remotes, entry) &&
            !(excused && sorted_contain(excused, git_entry_identity(t->pool, entry))))
            vec_push(t->pool, &found, *entry);
    return found;
}

git_entries git_config_suspects(struct git_turn *t, const git_entries *entries,
                                const git_entries *trusted)
{
    git_entries old = find_suspects(t, trusted, NULL);
    strings excused = {0};
    vec_each (entry, &old)
        vec_push(t->pool, &excused, git_entry_identity(t->pool, entry));
    vec_sort(&excused, compare_strings);
    return find_suspects(t, entries, &excused);
}
