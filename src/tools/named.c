/* [names]: the files that the user's own settings name, such as a hook's script, come along. One
 * that may not gets a warning, since a guard that is silently off is worse than none. */
#include "tools/tools.h"

#include <fnmatch.h>
#include <limits.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agents/command_line.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/copies.h"
#include "plan/layout.h"
#include "policy/lock.h"
#include "policy/values.h"
#include "scrub/scrub.h"

enum {
    NAME_LIMIT = 2000, /* paths that one run looks at */
    IMPORT_DEPTH = 5,  /* as far as the agents follow */
};

/* A file that names others. */
struct naming {
    struct exposure *e;
    const char *group;
    const char *place, *source; /* its path inside, and its real one; NULL for an argument's JSON */
    const char *title;
    unsigned depth;
    bool is_led_to; /* by a file or a link that a run could have made, so its word counts no more */
    const struct setting *line; /* the one that the current value answers to */
    bool is_after_folder_word;
};

static void read_names(struct naming *n, const char *text);

static bool is_suspect(const struct naming *n)
{
    return n->is_led_to || (n->source && !is_trusted(n->e, n->source));
}

/* Warns if the path must stay hidden, and says whether it must. */
static bool warn_if_refused(const struct naming *n, const char *named, const struct resolved *at,
                            bool folder_counts)
{
    struct exposure *e = n->e;
    struct planner *p = e->p;
    enum key key = n->line->key == KEY_NAMES_WRITABLE ? KEY_WRITE : KEY_READ;
    const struct setting *lock = n->line->origin.layer == LAYER_ADMIN
                                     ? NULL
                                     : lock_against(p->policy, p->plan, key, at->path);
    const char *reason = why_never_named(e, at), *remedy = "";
    /* Where only a link on the way is hidden, the real path would be no remedy. */
    if (!at->links.count ||
        !is_shown(&p->plan->layout, &(struct resolved){at->path, .mode = at->mode}))
        named = at->path;
    if (!reason) {
        reason = n->is_led_to                          ? "a run could have led to that file"
                 : is_suspect(n)                       ? "a run could have written that file"
                 : writable_link(&e->writable, at)     ? "a run could have planted a link to it"
                 : S_ISDIR(at->mode) && !folder_counts ? "it is a whole folder"
                 : !may_expose(e, at)                  ? "it holds other projects"
                 : key == KEY_WRITE                    ? "settings grant no writing"
                 : n->line->key == KEY_NAMES_HELPER    ? "it would hand the agent a real key"
                 : lock                                ? "the policy is locked"
                                                       : NULL;
        const char *path = text_for_shell(p->pool, named);
        remedy = lock ? pool_printf(p->pool, "; %s", lock_advice(p->pool, lock, key))
                      : pool_printf(p->pool, "; to show it, add --%s %s%s",
                                    key == KEY_WRITE ? "write" : "read", path,
                                    n->source ? trust_advice(&e->writable, n->source) : "");
    }
    if (reason)
        planner_warn(p, "%s names %s, which stays %s, because %s%s", n->title, named,
                     is_shown(&p->plan->layout, at) && key == KEY_WRITE ? "read-only" : "hidden",
                     reason, remedy);
    return reason;
}

/* A link that is made inside would push aside what the private home keeps there, such as a login.
 * So where a copy stands in a link's place, a file behind that link is mounted beside the copy. */
static bool lies_beside_copies(const struct planner *p, const struct resolved *at)
{
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && !rule->skipped && goes_by(at, rule->at.path))
            return true;
    return false;
}

static void show_folder(struct exposure *e, const char *place, const struct resolved *at,
                        struct origin origin)
{
    static const char *const own_settings[] = {".env", ".git/config"};
    if (lies_beside_copies(e->p, at))
        e->failed |= rule_add_private(e->p, place, RULE_FOR_RUN | RULE_BUILT_IN, origin) < 0;
    else
        expose(e, at, origin);
    keep_scrubbed_in(e, at->path, origin);
    array_each (name, own_settings)
        scrub_shown(e, path_join(e->p->pool, place, *name), origin);
}

static void show(const struct naming *n, const char *place, bool moved, const struct resolved *at)
{
    struct exposure *e = n->e;
    struct origin origin = n->line->origin;
    if (S_ISDIR(at->mode)) {
        show_folder(e, place, at, origin);
    } else if (n->line->key == KEY_NAMES_SETTINGS ||
               (n->line->key != KEY_NAMES_PATH && scrub_knows(e->p->policy, place))) {
        e->failed |= rule_add_private(e->p, place, RULE_SCRUBBED | RULE_BUILT_IN, origin) < 0;
    } else if (!strstr(place, "/..") && (moved || lies_beside_copies(e->p, at))) {
        struct resolved there = {inside_path(e->p, place), .mode = at->mode};
        rule_add(e->p, MOUNT_READ, RULE_BUILT_IN, &there, origin)->text = at->path;
    } else {
        expose(e, at, origin);
    }
}

/* What a run could have written has a list of its own, so that it can crowd out nothing. */
static bool is_new(const struct naming *n, const char *place, bool folder_counts)
{
    struct exposure *e = n->e;
    strings *seen = &e->named[is_suspect(n)];
    if (seen->count >= NAME_LIMIT)
        return false;
    const char *entry = pool_printf(e->p->pool, "%d%s",
                                    folder_counts + (n->line->key == KEY_NAMES_WRITABLE), place);
    if (strings_contain(seen, entry) || strings_contain(&e->named[0], entry))
        return false;
    vec_push(e->p->pool, seen, entry);
    if (seen->count == NAME_LIMIT)
        planner_warn(e->p, "%s: only 2,000 named paths are followed; add a read rule", n->title);
    return true;
}

/* Brings what is at `path` to `place`, and says whether it is new, and there inside. */
static bool bring(const struct naming *n, const char *place, const char *path, struct resolved *at)
{
    struct planner *p = n->e->p;
    bool folder_counts = n->line->key > KEY_NAMES_HELPER || n->is_after_folder_word;
    if (!is_new(n, place, folder_counts) || !follow_named_path(p->pool, path, at))
        return false;
    if (S_ISDIR(at->mode)
            ? n->line->key == KEY_NAMES_IMPORT || layout_row(&p->plan->layout, at->path, MOUNT_TEMP)
            : !S_ISREG(at->mode))
        return false;
    if (same(place, path) && is_resolved_inside(p, at) &&
        (n->line->key != KEY_NAMES_WRITABLE ||
         layout_access(&p->plan->layout, at, NULL) != ACCESS_READ))
        return true;
    if (warn_if_refused(n, path, at, folder_counts))
        return false;
    show(n, place, !same(place, path), at);
    return true;
}

static const char *beside(const struct planner *p, const char *file, const char *value)
{
    const char *folder = file ? path_parent(p->pool, file) : planned_cwd(p);
    return *value == '.' ? link_end(p->pool, folder, value)
                         : path_named(p->pool, p->facts, folder, value);
}

/* An import is taken from where its file really lies. Inside, that is the copy's place. */
static void follow_path(const struct naming *n, const char *value)
{
    struct planner *p = n->e->p;
    bool is_import = n->line->key == KEY_NAMES_IMPORT;
    const char *place =
        beside(p, n->source && n->line->key != KEY_NAMES_WRITABLE ? n->place : NULL, value);
    const char *path = is_import ? beside(p, n->source, value) : place;
    struct resolved at;
    if (!same(place, path) && (access(path, F_OK) < 0 || scrub_knows(p->policy, path)))
        path = place;
    if (!bring(n, place, path, &at) || !is_import || n->depth == IMPORT_DEPTH)
        return;
    if (same(place, path) && !lies_beside_copies(p, &at))
        place = at.path;
    bool is_led_to =
        is_trusted(n->e, at.path) && (is_suspect(n) || writable_link(&n->e->writable, &at));
    read_names(&(struct naming){n->e, n->group, place, at.path, path, n->depth + 1, is_led_to},
               read_file(p->pool, AT_FDCWD, at.path, SCRUB_LIMIT));
}

/* Expands $NAME, ${NAME} and ${NAME:-DEFAULT}. `lost` gets a name that is set only outside. */
static const char *expanded(const struct naming *n, const char *word, const char **lost)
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
            value = expanded(n, pool_strndup(p->pool, rest + 2, (size_t)(end - rest - 2)), lost);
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

/* A pattern may be what a guard protects, so only programs come along. For any other match, or a
 * pattern for folders, the folder gets the warning. */
static void follow_pattern(struct naming *n, const char *path)
{
    struct planner *p = n->e->p;
    const char *folder =
        path_parent(p->pool, pool_strndup(p->pool, path, strcspn(path, "*?[") + 1));
    const char *pattern = path_below(path, folder);
    strings names = {0};
    struct resolved at;
    if (path_below(p->plan->home, folder) || is_readable_inside(p, folder) ||
        layout_row(&p->plan->layout, folder, MOUNT_TEMP) || !is_new(n, path, true))
        return;
    bool is_left = strchr(pattern, '/') && !strpbrk(pattern, " \t\n");
    (void)dir_list(p->pool, AT_FDCWD, folder, &names);
    vec_each (name, &names) {
        if (fnmatch(pattern, *name, FNM_PERIOD) != 0)
            continue;
        const char *file = path_join(p->pool, folder, *name);
        if (access(file, X_OK) < 0)
            is_left = true;
        else if (bring(n, file, file, &at) && S_ISREG(at.mode))
            expose_program_needs(n->e, &at, n->line->origin);
    }
    if (is_left)
        bring(n, folder, folder, &at);
}

/* A relative word is a path in the workspace, if it is one at all, unless it leads out of there. */
static void follow_word(struct naming *n, const char *word, bool is_item)
{
    struct planner *p = n->e->p;
    const char *lost = NULL, *equals = strchr(word, '=');
    struct resolved at;
    word = expanded(n, equals && !strchr("/~$.", *word) ? equals + 1 : word, &lost);
    if (after_prefix(word, "/../") || after_prefix(word, "./../")) /* the first follows a $(pwd) */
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
    if ((!is_item && path_below(p->plan->home, path)) || !bring(n, path, path, &at))
        return;
    if (lost)
        warn_not_passed(p, n->title, lost);
    if (S_ISREG(at.mode))
        expose_program_needs(n->e, &at, n->line->origin);
}

/* The value may be one path, or a line for a shell. Each word may be such a line in turn, as after
 * sh -c. What a line writes to, such as a log, is left out, since it would be read-only. */
static void follow_command(struct naming *n, const char *text, bool is_item)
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

/* The line is a member's pattern, and perhaps what must come before the path, as in {file:PATH}. */
static const char *match(struct planner *p, const struct setting *line, const char *member,
                         const char *value)
{
    const char *space = strchrnul(line->text, ' '), *sign = space + strspn(space, " ");
    const char *path = after_prefix(value, sign);
    AUTO_POOL struct pool scratch = {0};
    if (!path || !*path ||
        fnmatch(pool_strndup(&scratch, line->text, (size_t)(space - line->text)), member, 0) != 0)
        return NULL;
    return pool_strndup(p->pool, path, strcspn(path, *sign == '{' ? "}" : ""));
}

static void follow_value(void *context, const strings *names, const char *value)
{
    struct naming *n = context;
    struct planner *p = n->e->p;
    AUTO_POOL struct pool scratch = {0};
    const char *member = text_join(&scratch, names, "."), *lost = NULL;
    for (enum key key = KEY_NAMES_COMMAND; key <= KEY_NAMES_SETTINGS; key++)
        setting_each (line, p->policy, key) {
            const char *path = same(line->group, n->group) ? match(p, line, member, value) : NULL;
            if (!path)
                continue;
            n->line = line;
            if (key <= KEY_NAMES_HELPER)
                follow_command(n, path, true);
            else if (*(path = expanded(n, path, &lost)))
                follow_path(n, path);
        }
    if (lost)
        warn_not_passed(p, n->title, lost);
}

/* An import is the sign and a path, at the start of a word or after markup, and outside code. */
static void follow_imports(struct naming *n, const char *text)
{
    struct pool *pool = n->e->p->pool;
    for (const char *c = text, *last = strchr(text, 0); *c; c++) {
        size_t ticks = strspn(c, "`");
        const char *end = ticks ? memmem(c + ticks, (size_t)(last - c) - ticks, c, ticks) : NULL;
        if (ticks)
            c = (end && (ticks > 2 || !memchr(c, '\n', (size_t)(end - c))) ? end : c) + ticks - 1;
        const char *path = *c == *n->line->text ? after_prefix(c, n->line->text) : NULL;
        if (!path || (c > text && !strchr(" \t\n*_~[>)`\xbf", c[-1]))) /* the last ends a BOM */
            continue;
        buffer name = {0};
        for (; !strchr(" \t\r\n#*]<`", *path); path++)
            buffer_add(pool, &name, after_prefix(path, "\\ ") ? ++path : path, 1);
        if (name.count)
            follow_path(n, buffer_text(&name));
        size_t length = name.count;
        while (length && strchr("_~.,;:!?)", name.items[length - 1]))
            length--;
        if (length && strpbrk(buffer_text(&name) + length, "_~")) /* these may close emphasis */
            follow_path(n, pool_strndup(pool, name.items, length));
        c = path - 1;
    }
}

/* Most files hold none of the members, and so are not parsed again. */
static void read_names(struct naming *n, const char *text)
{
    struct planner *p = n->e->p;
    bool may_name = false;
    if (!text)
        return;
    for (enum key key = KEY_NAMES_COMMAND; key <= KEY_NAMES_IMPORT; key++)
        setting_each (line, p->policy, key) {
            const char *dot = strrchr(line->text, '.'), *last = dot ? dot + 1 : line->text;
            if (!same(line->group, n->group) || (!strpbrk(last, "*?[ ") && !strstr(text, last)))
                continue;
            n->line = line;
            if (key == KEY_NAMES_IMPORT)
                follow_imports(n, text);
            may_name |= key != KEY_NAMES_IMPORT;
        }
    bool is_markdown = has_suffix(n->place, ".md");
    if (!may_name || !*(text = is_markdown ? front_matter(p, n->group, text) : text))
        return;
    const char *problem =
        settings_visit(p->pool, p->policy, is_markdown ? ".yaml" : n->place, text, follow_value, n);
    if (problem && is_markdown)
        planner_warn(p, "%s: what its front matter runs may stay hidden: %s; mend it", n->title,
                     problem);
}

/* A file that is no built-in copy: the machine's, the project's, or one that an option gives. */
static void read_other(struct exposure *e, const struct setting *line, const char *path)
{
    struct resolved at;
    if (!follow_named_path(e->p->pool, path, &at) || !S_ISREG(at.mode) ||
        !is_resolved_inside(e->p, &at))
        return;
    const struct link *planted = writable_link(&e->writable, &at);
    read_names(&(struct naming){e, line->group, path, planted ? planted->path : at.path, path},
               read_file(e->p->pool, AT_FDCWD, at.path, SCRUB_LIMIT));
}

/* There may be hundreds, and few name anything. So each is first read in the cheapest way. */
static void read_folders(struct exposure *e, const struct setting *line, const char *folder)
{
    struct planner *p = e->p;
    const struct setting *sign = policy_find(p->policy, KEY_NAMES_IMPORT, line->group, LAYER_FLAG);
    strings files = files_below(p, folder, path_name(line->text));
    vec_each (file, &files) {
        AUTO_POOL struct pool scratch = {0};
        const char *text = read_file(&scratch, AT_FDCWD, *file, SCRUB_LIMIT);
        if (text && (!has_suffix(*file, ".md") || sign || *front_matter(p, line->group, text)))
            read_other(e, line, *file);
    }
}

/* An option may hold the settings themselves, as JSON or as KEY=VALUE. */
static void read_others(struct exposure *e)
{
    struct planner *p = e->p;
    option_values values = agent_options(p->pool, p->policy);
    setting_each (line, p->policy, KEY_NAMES_FILE) {
        const char *any = strstr(line->text, "/**/");
        if (any)
            read_folders(e, line, pool_strndup(p->pool, line->text, (size_t)(any - line->text)));
        else if (*line->text == '/' || *line->text == '.')
            read_other(e, line, path_join(p->pool, planned_cwd(p), line->text));
        vec_each (typed, &values) {
            const char *format = *typed->value == '{' ? ".json" : ".toml";
            if (!same(typed->option, line->text))
                continue;
            if (*typed->value == '{' || typed->line->key == KEY_OPTIONS_VALUE)
                read_names(&(struct naming){e, line->group, format, .title = line->text},
                           typed->value);
            else
                read_other(e, line, typed_path(p->pool, p->facts, typed->value));
        }
    }
}

bool names_file(const struct setting *line, const char *path)
{
    return *line->text == '*' && fnmatch(line->text, path, 0) == 0;
}

static void read_copy(struct exposure *e, struct rule copy)
{
    struct planner *p = e->p;
    setting_each (line, p->policy, KEY_NAMES_FILE)
        if (names_file(line, copy.at.path))
            read_names(&(struct naming){e, line->group, copy.at.path, copy.text, copy.at.path},
                       copy.contents ? copy.contents
                                     : read_file(p->pool, AT_FDCWD, copy.text, SCRUB_LIMIT));
}

/* Settings that are named are scrubbed, and then read in turn. */
int follow_names(struct exposure *e)
{
    struct layout *layout = &e->p->plan->layout;
    size_t read = 0, scrubbed = layout->rules.count;
    for (;;) {
        const char *last = "";
        /* Rules are added on the way, which moves the list. Those on one path are neighbours. */
        for (size_t i = 0; i < scrubbed; i++) {
            const struct rule *rule = &layout->rules.items[i];
            if (rule->order < read || rule->kind != MOUNT_PRIVATE || !S_ISREG(rule->at.mode) ||
                (rule->flags & (RULE_WITHHELD | RULE_GIT)) ||
                (!rule->contents && same(rule->at.path, last)))
                continue;
            last = rule->at.path;
            read_copy(e, *rule);
        }
        if (!read)
            read_others(e);
        if (e->failed || layout->rules.count == scrubbed)
            return e->failed ? -1 : 0;
        layout_decide(e->p->pool, layout);
        if (plan_copies(e->p) < 0)
            return -1;
        read = scrubbed;
        scrubbed = layout->rules.count;
    }
}
