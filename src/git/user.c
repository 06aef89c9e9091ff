/* The user's git configuration may name more files in the hidden home. Without them the identity,
 * the hooks or what git ignores would differ inside, so they are shown. */
#include "git/rules.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "copies/copies.h"
#include "policy/lock.h"
#include "tools/tools.h"

#define FROM_GIT BUILT_IN("git's configuration")

struct user_settings {
    struct exposure e;
    struct planner *p;
    struct git_reader reader;
    strings wanted; /* the options that would show what an untrusted file names */
    const char *untrusted;
};

/* What "." stands for in a condition: the real folder of the file, taken literally. */
static const char *folder_pattern(struct pool *pool, const char *file)
{
    return git_escaped(pool, path_parent(pool, path_real(pool, file)), GLOB_SPECIAL);
}

/* Whether the pattern can match this folder of the workspace's, or a repository that lies in it. It
 * is rewritten for fnmatch, whose * also matches a slash. */
static bool may_match(const struct planner *p, const char *file, const char *pattern,
                      const char *folder, int flags)
{
    const char *workspace = p->facts->workspace.path;
    buffer glob = {0};
    if (after_prefix(pattern, "~/"))
        pattern = pool_printf(p->pool, "%s%s", p->facts->home.path, pattern + 1);
    else if (after_prefix(pattern, "./"))
        pattern = pool_printf(p->pool, "%s%s", folder_pattern(p->pool, file), pattern + 1);
    pattern = pool_printf(p->pool, "%s%s%s", *pattern == '/' ? "" : "/**/", pattern,
                          has_suffix(pattern, "/") ? "*" : "");
    for (const char *c = pattern; *c; c += after_prefix(c, "**/") ? 3 : 1)
        buffer_add(p->pool, &glob, c, 1);
    return path_below(pattern, workspace) || fnmatch(buffer_text(&glob), folder, flags) == 0 ||
           fnmatch(buffer_text(&glob), path_join(p->pool, workspace, "any/.git"), flags) == 0;
}

/* The pattern of a condition on where the repository lies, or NULL for any other. */
static const char *folder_condition(const char *condition)
{
    const char *colon = condition ? strchr(condition, ':') : NULL;
    return colon && (after_prefix(condition, "gitdir") || after_prefix(condition, "worktree"))
               ? colon + 1
               : NULL;
}

/* Conditions on the branch and on the remotes are left to git. */
static bool may_hold(const struct planner *p, const char *file, const char *condition)
{
    const char *workspace = p->facts->workspace.path, *dir = p->facts->git.dir;
    const char *pattern = folder_condition(condition);
    if (!pattern)
        return true;
    int flags = after_prefix(pattern - strlen("/i:"), "/i:") ? FNM_CASEFOLD : 0;
    if (after_prefix(condition, "worktree"))
        return may_match(p, file, pattern, workspace, flags);
    /* Where .git is a link, git tries its own path as well as the real one. */
    return may_match(p, file, pattern, path_join(p->pool, workspace, ".git"), flags) ||
           (dir && may_match(p, file, pattern, dir, flags));
}

static bool follow_named(struct user_settings *w, const struct git_file *named_in, const char *path,
                         mode_t type, const char *option, struct resolved *out)
{
    if (!path || !follow_trusted(&w->e, path, out) || (out->mode & S_IFMT) != type)
        return false;
    if (!run_could_write(w->p->pool, w->p->facts, named_in->path))
        return true;
    if (!is_readable_inside(w->p, path) && may_expose(&w->e, out)) {
        vec_push(w->p->pool, &w->wanted, pool_printf(w->p->pool, "%s%s", option, path));
        w->untrusted = named_in->path;
    }
    return false;
}

/* One run in a dotfiles repository makes its files untrusted, and git would skip them silently. */
static void warn_if_untrusted(struct user_settings *w)
{
    struct planner *p = w->p;
    if (!w->untrusted)
        return;
    const char *remedy = pool_printf(p->pool, "add %s", text_join(p->pool, &w->wanted, " "));
    planner_warn(p,
                 "git does without hooks, includes or other files that %s names, because a run "
                 "could have written it; if you named them, %s",
                 w->untrusted, policy_advice(p->pool, p->policy, KEY_READ, NULL, remedy));
}

static void add_copy(struct user_settings *w, const char *path, unsigned flags)
{
    w->e.failed |=
        rule_add_private(w->p, path_clean(w->p->pool, path), flags | RULE_BUILT_IN, FROM_GIT) < 0;
}

static void show_named(struct user_settings *w, const struct git_file *file,
                       const struct git_entry *entry)
{
    static const struct {
        const char *section, *key;
        mode_t type;
    } keys[] = {{"core", "excludesfile", S_IFREG},      {"core", "attributesfile", S_IFREG},
                {"commit", "template", S_IFREG},        {"blame", "ignorerevsfile", S_IFREG},
                {"diff", "orderfile", S_IFREG},         {"mailmap", "file", S_IFREG},
                {"gpg", "allowedsignersfile", S_IFREG}, {"http", "sslcainfo", S_IFREG},
                {"http", "sslcapath", S_IFDIR},         {"init", "templatedir", S_IFDIR}};
    struct resolved at;
    array_each (key, keys)
        if (follow_named(w, file, git_entry_path(&w->reader, entry, key->section, key->key),
                         key->type, "--read ", &at))
            expose(&w->e, &at, FROM_GIT);
    const char *excludes = git_entry_path(&w->reader, entry, "core", "excludesfile");
    if (excludes)
        git_plan_of(w->p->plan)->excludes = excludes;
    const char *key = git_entry_path(&w->reader, entry, "user", "signingkey");
    if (key && has_suffix(key, ".pub") && follow_named(w, file, key, S_IFREG, "--read ", &at))
        expose(&w->e, &at, FROM_GIT);
    /* The hooks are a copy, because git-lfs writes its own among them whenever it runs. */
    const char *hooks = git_entry_path(&w->reader, entry, "core", "hookspath");
    if (follow_named(w, file, hooks, S_IFDIR, "--read ", &at) && may_expose(&w->e, &at) &&
        expose(&w->e, &at, FROM_GIT)) {
        add_copy(w, at.path, RULE_FOR_RUN);
        expose_needs(&w->e, at.path, FROM_GIT);
    }
}

static bool is_false(const char *value)
{
    static const char *const words[] = {"false", "no", "off", "0"};
    array_each (word, words)
        if (strcasecmp(value, *word) == 0)
            return true;
    return false;
}

/* A file that git may or may not include cannot be relied on to switch signing off. */
static void note_signing(struct user_settings *w, const struct git_file *file,
                         const struct git_entry *entry)
{
    static const char *const asking[][2] = {{"commit", "gpgsign"},
                                            {"tag", "gpgsign"},
                                            {"tag", "forcesignannotated"},
                                            {"push", "gpgsign"}};
    __auto_type signing = &git_plan_of(w->p->plan)->signing;
    const char *key = git_entry_path(&w->reader, entry, "user", "signingkey");
    if (key)
        signing->key = key;
    if (git_entry_is(entry, "gpg", "format"))
        signing->format = entry->value;
    array_each (name, asking) {
        if (!git_entry_is(entry, (*name)[0], (*name)[1]))
            continue;
        if (!is_false(entry->value))
            signing->asked |= 1U << (name - asking);
        else if (!file->only_if || folder_condition(file->only_if))
            signing->asked &= ~(1U << (name - asking));
    }
}

/* Includes are where people keep what must stay out of their published dotfiles. */
static bool show_include(struct user_settings *w, const struct git_file *file,
                         const struct git_file *included)
{
    struct resolved at;
    if (included->only_if && !may_hold(w->p, file->path, included->only_if))
        return false;
    if (is_readable_inside(w->p, included->path))
        return true;
    if (!follow_named(w, file, included->path, S_IFREG, "-o filesystem.scrubbed=", &at) ||
        !may_expose(&w->e, &at))
        return false;
    add_copy(w, included->path, RULE_SCRUBBED);
    return true;
}

/* Takes the entries in git's order. A file's includes follow it in the list, so this returns the
 * first file that is not one of them. */
static const struct git_file *take_file(struct user_settings *w, const struct git_file *file,
                                        bool counts)
{
    const struct git_file *next = file + 1;
    vec_each (entry, &file->entries) {
        if (counts) {
            show_named(w, file, entry);
            note_signing(w, file, entry);
        }
        if (next->depth > file->depth &&
            git_entry_path(&w->reader, entry, entry->subsection ? "includeif" : "include", "path"))
            next = take_file(w, next, counts && show_include(w, file, next));
    }
    return next;
}

static const char *in_config_home(const struct planner *p, const char *name)
{
    const char *ours = caller_folder(p->pool, p->facts->caller, "XDG_CONFIG_HOME", ".config");
    return path_join(p->pool, path_parent(p->pool, ours), name);
}

/* The files that git starts from, in its order. `all` adds those that variables set aside. */
static strings top_files(const struct planner *p, bool all)
{
    const struct caller *caller = p->facts->caller;
    const char *system = environment_get(&caller->environment, "GIT_CONFIG_SYSTEM");
    const char *global = environment_get(&caller->environment, "GIT_CONFIG_GLOBAL");
    const char *paths[] = {
        all || !system ? "/etc/gitconfig" : NULL,
        system,
        all || !global ? in_config_home(p, "git/config") : NULL,
        all || !global ? path_join(p->pool, caller->home, ".gitconfig") : NULL,
        global,
    };
    strings found = {0};
    array_each (path, paths)
        if (*path && **path == '/')
            vec_push(p->pool, &found, path_clean(p->pool, *path));
    return found;
}

int git_read_user(struct planner *p)
{
    struct git_reader reader = {p->pool, p->facts->caller->home, p->err};
    strings paths = top_files(p, true);
    *p->err->text = '\0';
    vec_each (path, &paths)
        if (git_files_read(&reader, *path, "", &plan_audit(p->plan)->user) < 0)
            return -1;
    return 0;
}

int git_expose_user(struct planner *p)
{
    struct user_settings w = {exposure_begin(p), p, {p->pool, p->facts->caller->home}};
    strings used = top_files(p, false);
    const git_files *files = &plan_audit(p->plan)->user;
    git_plan_of(p->plan)->excludes = in_config_home(p, "git/ignore");
    /* As for the built-in rules, a deny of /home is about other people's homes. */
    w.e.spares_home = !policy_forbids(p->policy, KEY_READ, NULL);
    for (const struct git_file *file = files->items; file < files->items + files->count;)
        file = take_file(&w, file,
                         file->entries.count && strings_contain(&used, file->path) &&
                             is_readable_inside(p, file->path));
    warn_if_untrusted(&w);

    git_files *own = &git_plan_of(p->plan)->own;
    if (p->facts->git.dir)
        (void)git_files_read(&w.reader, p->facts->git.common, "config", own);
    if (own->count)
        vec_each (entry, &own->items->entries)
            note_signing(&w, own->items, entry);
    return w.e.failed ? -1 : 0;
}

const char *git_anchor_conditions(struct pool *pool, const char *text, const char *file)
{
    git_entries outline = {0};
    buffer out = {0};
    size_t done = 0;
    if (strstr(text, ":./"))
        (void)git_config_outline(pool, text, &outline);
    vec_each (header, &outline) {
        const char *condition = header->subsection;
        const char *dot =
            !header->key && same(header->section, "includeif") ? folder_condition(condition) : NULL;
        if (!dot || !after_prefix(dot, "./"))
            continue;
        const char *anchored = pool_printf(pool, "%.*s%s%s", (int)(dot - condition), condition,
                                           folder_pattern(pool, file), dot + 1);
        const char *part = pool_printf(pool, "%.*s[includeIf %s]", (int)(header->start - done),
                                       text + done, git_quoted(pool, anchored));
        buffer_add(pool, &out, part, strlen(part));
        done = header->end;
    }
    return done ? pool_printf(pool, "%s%s", out.items, text + done) : text;
}
