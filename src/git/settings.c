/* The files that git's configuration names: includes, hooks folders and scripts. */
#include "git/audit.h"

#include <fcntl.h>

#include "base/path.h"
#include "base/text.h"

/* The settings whose commands git runs by itself. An alias runs only when the user types it. */
static const char *const commands[][2] = {
    {"core", "alternaterefscommand"},
    {"core", "askpass"},
    {"core", "editor"},
    {"core", "fsmonitor"},
    {"core", "gitproxy"},
    {"core", "pager"},
    {"core", "sshcommand"},
    {"credential", "helper"},
    {"diff", "command"},
    {"diff", "external"},
    {"diff", "textconv"},
    {"difftool", "cmd"},
    {"filter", "clean"},
    {"filter", "process"},
    {"filter", "smudge"},
    {"gc", "recentobjectshook"},
    {"gpg", "defaultkeycommand"},
    {"gpg", "program"},
    {"hook", "command"},
    {"interactive", "difffilter"},
    {"lfs", "clean"},
    {"lfs", "path"},
    {"lfs", "smudge"},
    {"merge", "driver"},
    {"mergetool", "cmd"},
    {"pager", "*"},
    {"remote", "receivepack"},
    {"remote", "uploadpack"},
    {"sequence", "editor"},
    {"submodule", "update"},
    {"trailer", "cmd"},
    {"trailer", "command"},
    {"uploadpack", "packobjectshook"},
};

/* Without a repository there is no `folder`, and only absolute paths count. */
static void add(struct git_turn *t, enum git_kind kind, const char *folder, const char *path)
{
    if (*path == '/' || folder)
        git_path_add(t->audit, kind, path_join(t->pool, folder, path), t->path->repo);
}

/* Most hooks run in the work tree, but those of a push run in the git folder. A git that does not
 * know :(optional) takes it for a part of the name. */
static void add_hooks(struct git_turn *t, const char *value)
{
    const struct git_repo *repo = t->path->repo;
    const char *paths[] = {git_path_expand(&t->reader, value),
                           after_prefix(value, GIT_OPTIONAL) ? value : NULL};
    array_each (path, paths)
        if (*path) {
            add(t, GIT_HOOKS, repo ? repo->tree : NULL, *path);
            add(t, GIT_HOOKS, repo ? repo->dir : NULL, *path);
        }
}

/* A word counts if it names a file, or if it is the program and must be a path. */
static void add_word(struct git_turn *t, const char *word, bool is_program)
{
    const char *tree = t->path->repo ? t->path->repo->tree : NULL,
               *in_home = after_prefix(word, "$HOME/");
    word =
        in_home ? path_join(t->pool, t->reader.home, in_home) : git_path_expand(&t->reader, word);
    if (!strpbrk(word, "./") || (*word != '/' && !tree))
        return;
    mode_t mode = git_mode(&t->reader, tree, word, 0);
    if (S_ISREG(mode) || (!mode && is_program && strchr(word, '/')))
        add(t, GIT_SCRIPT, tree, word);
}

/* The shell's grammar is not followed, so this errs toward finding too much. What follows a
 * substitution, as in $(git rev-parse --show-toplevel)/script, counts from the work tree. */
static void add_command(struct git_turn *t, const char *command)
{
    bool is_program = true;
    command += *command == '!';
    add_word(t, command, false);
    for (const char *c = command; *(c += strspn(c, " \t\n;&|(<>`")); is_program = false) {
        buffer word = {0};
        if (*c == ')')
            c += strspn(c, ")\"/");
        for (int quote = 0; *c && !strchr(quote ? "()" : " \t\n;&|()<>`", *c); c++)
            if ((*c == '"' || *c == '\'') && (!quote || quote == *c))
                quote = quote ? 0 : *c;
            else if (*c != '{' && *c != '}')
                buffer_add(t->pool, &word, *c == '\\' && c[1] ? ++c : c, 1);
        add_word(t, buffer_text(&word), is_program);
    }
}

static void add_named(struct git_turn *t, const git_files *files)
{
    vec_each (file, files)
        vec_each (entry, &file->entries) {
            if (git_entry_is(entry, "core", "hookspath") && *entry->value)
                add_hooks(t, entry->value);
            array_each (key, commands)
                if (git_entry_is(entry, (*key)[0], (*key)[1]))
                    add_command(t, entry->value);
        }
}

/* Whether a config file may still hold the command's settings. Those could name the user's files,
 * which must not be taken for new hooks. The file's next audit scans it again. */
static bool awaits_disarming(const struct git_audit *audit, const char *path)
{
    const struct watched_path *p = git_path_find(audit, GIT_CONFIG, path, NULL);
    return audit->stage == AUDIT_RUNNING && p && (p->is_tainted || git_path_is_exposed(p)) &&
           (p->waits_since ||
            !stamp_equal(p->stamp, stamp_at(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW)));
}

void git_scan_settings(struct git_turn *t)
{
    const struct git_repo *repo = t->path->repo;
    git_files own = {0};
    if (repo && (git_files_read(&t->reader, repo->common, "config", &own) < 0 ||
                 git_files_read(&t->reader, repo->dir, "config.worktree", &own) < 0))
        return;
    vec_each (file, &own)
        if (awaits_disarming(t->audit, file->path))
            own.count = 0;
    vec_each (file, repo ? &own : &t->audit->user)
        add(t, GIT_CONFIG, NULL, file->path);
    add_named(t, &t->audit->user);
    add_named(t, &own);
}
