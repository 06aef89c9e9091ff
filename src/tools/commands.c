/* Finds the paths in a command line that settings hold, roughly as a shell would read it. */
#include <fnmatch.h>
#include <limits.h>
#include <pwd.h>
#include <unistd.h>

#include "agents/command_line.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "plan/layout.h"
#include "policy/values.h"
#include "tools/names.h"

const char *with_variables(const struct naming *n, const char *word, const char **lost)
{
    const struct planner *p = n->e->p;
    buffer out = {0};
    for (const char *dollar; (dollar = strchr(word, '$'));) {
        const char *start = dollar + 1 + (dollar[1] == '{'), *rest = start + variable_length(start);
        const char *name = pool_strndup(p->pool, start, (size_t)(rest - start));
        const char *value = variable_inside(p, name);
        const char *end = dollar[1] == '{' ? strchrnul(rest, '}') : rest;
        if (!value && group_matches(p, KEY_NAMES_CWD, n->group, name))
            value = planned_cwd(p);
        if (!value && *end == '}' && after_prefix(rest, ":-"))
            value =
                with_variables(n, pool_strndup(p->pool, rest + 2, (size_t)(end - rest - 2)), lost);
        else if (!value && (value = environment_get(&p->facts->caller->environment, name)))
            *lost = name;
        if (!value || out.count > PATH_MAX)
            return "";
        buffer_add(p->pool, &out, word, (size_t)(dollar - word));
        buffer_add(p->pool, &out, value, strlen(value));
        word = end + (dollar[1] == '{' && *end);
    }
    return out.count ? pool_printf(p->pool, "%s%s", out.items, word) : word;
}

/* A pattern may name the files that a hook protects, so only matching programs are shown. For any
 * other match, or a pattern for folders, the folder gets the warning. */
static void follow_pattern(struct naming *n, const char *path)
{
    struct planner *p = n->e->p;
    const char *folder =
        path_parent(p->pool, pool_strndup(p->pool, path, strcspn(path, "*?[") + 1));
    const char *pattern = path_below(path, folder);
    strings names = {0};
    struct resolved at;
    if (path_below(p->plan->home, folder) || is_readable_inside(p, folder) ||
        layout_row(&p->plan->layout, folder, MOUNT_TEMP) || !is_newly_named(n, path, true))
        return;
    bool is_left = strchr(pattern, '/') && !strpbrk(pattern, " \t\n");
    (void)dir_list(p->pool, AT_FDCWD, folder, &names);
    vec_each (name, &names) {
        if (fnmatch(pattern, *name, FNM_PERIOD) != 0)
            continue;
        const char *file = path_join(p->pool, folder, *name);
        if (access(file, X_OK) < 0)
            is_left = true;
        else if (bring_named(n, file, file, &at) && S_ISREG(at.mode))
            expose_program_needs(n->e, &at, n->line->origin);
    }
    if (is_left)
        bring_named(n, folder, folder, &at);
}

/* A relative word is a path in the workspace, if it is one at all, unless it leads out of there. */
static void follow_word(struct naming *n, const char *word, bool is_item)
{
    struct planner *p = n->e->p;
    const char *lost = NULL, *equals = strchr(word, '=');
    struct resolved at;
    word = with_variables(n, equals && !strchr("/~$.", *word) ? equals + 1 : word, &lost);
    /* A leading /../ is what follows a $(pwd). */
    if (after_prefix(word, "/../") || after_prefix(word, "./../"))
        word = strchr(word, '/') + 1;
    const char *slash = *word == '~' && word[1] != '/' ? strchr(word, '/') : NULL;
    const struct passwd *user =
        slash ? getpwnam(pool_strndup(p->pool, word + 1, (size_t)(slash - word - 1))) : NULL;
    if (user)
        word = pool_printf(p->pool, "%s%s", user->pw_dir, slash);
    if ((*word != '/' && *word != '~' && !after_prefix(word, "../")) || has_suffix(word, ".log"))
        return;
    const char *path = path_named(p->pool, p->facts, planned_cwd(p), word);
    if (strpbrk(word, "*?[") && strpbrk(path, "*?["))
        follow_pattern(n, path);
    /* A script's / or ~ is mostly arithmetic or a pattern. */
    if ((!is_item && path_below(p->plan->home, path)) || !bring_named(n, path, path, &at))
        return;
    if (lost)
        warn_not_passed(p, n->title, lost);
    if (S_ISREG(at.mode))
        expose_program_needs(n->e, &at, n->line->origin);
}

/* The value may be one path, or a line for a shell. Each word may be such a line in turn, as after
 * sh -c. What a line writes to, such as a log, is left out, since it would be read-only. */
void follow_command(struct naming *n, const char *text, bool is_item)
{
    static const char breaks[] = " \t\n;|&()<>`";
    struct pool *pool = n->e->p->pool;
    follow_word(n, text, is_item);
    if (!strpbrk(text, breaks) && !strpbrk(text, "\"'\\")) {
        n->is_after_folder_word = false;
        setting_each (words, n->e->p->policy, KEY_NAMES_FOLDER_AFTER)
            n->is_after_folder_word |=
                same(words->group, n->group) && words_contain(words->text, text);
        return;
    }
    for (const char *c = text; *c && n->depth < IMPORT_DEPTH;) {
        size_t gap = strspn(c, breaks);
        bool is_written = memchr(c, '>', gap);
        buffer word = {0};
        char quote = 0;
        for (c += gap; *c && (quote || !strchr(breaks, *c)); c++)
            if (quote ? *c == quote : *c == '"' || *c == '\'')
                quote = (char)(quote ? 0 : *c);
            else
                buffer_add(pool, &word, *c == '\\' && c[1] && quote != '\'' ? ++c : c, 1);
        n->depth++;
        if (word.count && !is_written)
            follow_command(n, buffer_text(&word), false);
        n->depth--;
    }
}
