/* The settings that git and editors write in everyday use are listed, and all else is suspect. */
#include "git/harmless.h"

#include <fnmatch.h>

#include "base/text.h"
#include "git/config.h"

static const char *const harmless[][2] = {
    {"advice", "*"},
    {"author", "*"},
    {"branch", "description"},
    {"branch", "github-pr-*"},
    {"branch", "merge"},
    {"branch", "*-merge-base"},
    {"branch", "rebase"},
    {"color", "*"},
    {"committer", "*"},
    {"core", "autocrlf"},
    {"core", "filemode"},
    {"fetch", "prune"},
    {"gc", "auto"},
    {"lfs", "access"},
    {"lfs", "repositoryformatversion"},
    {"pull", "ff"},
    {"pull", "rebase"},
    {"push", "autosetupremote"},
    {"push", "default"},
    {"remote", "fetch"},
    {"remote", "gh-resolved"},
    {"rerere", "enabled"},
    {"user", "*"},
};

static bool is_key(const struct git_entry *entry, const char *section, const char *key)
{
    return same(entry->section, section) && fnmatch(key, entry->key, 0) == 0;
}

/* A push to a folder runs that folder's hooks, so a remote must lie on another host. */
static bool is_remote_url(const char *url)
{
    const char *end = url + strspn(url, LETTERS DIGITS "@._-");
    bool like_scp = *url != '-' && end > url && *end == ':' && end[1] != ':' && end[1] != '/';
    return like_scp || after_prefix(url, "https://") || after_prefix(url, "ssh://");
}

/* The sorted names of the remotes that have a URL. Git takes any other name for a folder's. */
static strings remotes_of(struct pool *pool, const git_entries *entries)
{
    strings names = {0};
    vec_each (entry, entries)
        if (is_key(entry, "remote", "url") && entry->subsection)
            vec_push(pool, &names, entry->subsection);
    vec_sort(&names, compare_strings);
    return names;
}

static bool is_harmless(const struct git_entry *entry, const strings *remotes)
{
    if (is_key(entry, "remote", "url") || is_key(entry, "remote", "pushurl"))
        return is_remote_url(entry->value);
    if (is_key(entry, "branch", "remote") || is_key(entry, "branch", "pushremote"))
        return same(entry->value, ".") || sorted_contain(remotes, entry->value);
    array_each (key, harmless)
        if (is_key(entry, (*key)[0], (*key)[1]))
            return true;
    return false;
}

static git_entries suspects(struct pool *pool, const git_entries *entries, const strings *remotes)
{
    git_entries found = {0};
    vec_each (entry, entries)
        if (!is_harmless(entry, remotes))
            vec_push(pool, &found, *entry);
    return found;
}

static bool is_equal(const struct git_entry *a, const struct git_entry *b)
{
    if (a->subsection && b->subsection ? !same(a->subsection, b->subsection)
                                       : a->subsection != b->subsection)
        return false;
    return same(a->section, b->section) && same(a->key, b->key) && same(a->value, b->value);
}

bool git_change_is_harmless(const char *before, const char *after)
{
    AUTO_POOL struct pool pool = {0};
    git_entries old = {0}, new = {0};
    if (!git_config_parse_all(&pool, before, &old) || !git_config_parse_all(&pool, after, &new))
        return false;
    strings old_remotes = remotes_of(&pool, &old), remotes = remotes_of(&pool, &new);
    vec_each (name, &old_remotes)
        if (!sorted_contain(&remotes, *name))
            return false;
    old = suspects(&pool, &old, &remotes);
    new = suspects(&pool, &new, &remotes);
    for (size_t i = 0; i < old.count && i < new.count; i++)
        if (!is_equal(&old.items[i], &new.items[i]))
            return false;
    return old.count == new.count;
}
