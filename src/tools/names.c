/* Reads the files that [names] lists, and follows each value or import that names another. */
#include "tools/names.h"

#include <fnmatch.h>
#include <unistd.h>

#include "agents/command_line.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/copies.h"
#include "scrub/scrub.h"

static void read_names(struct naming *n, const char *text);

static const char *relative_to_file(const struct planner *p, const char *file, const char *value)
{
    const char *folder = file ? path_parent(p->pool, file) : planned_cwd(p);
    return *value == '.' ? link_end(p->pool, folder, value)
                         : path_named(p->pool, p->facts, folder, value);
}

/* An import is relative to where its file really lies, but appears beside the file's copy. */
static void follow_path(const struct naming *n, const char *value)
{
    struct planner *p = n->e->p;
    bool is_import = n->line->key == KEY_NAMES_IMPORT;
    const char *place = relative_to_file(
        p, n->source && n->line->key != KEY_NAMES_WRITABLE ? n->place : NULL, value);
    const char *path = is_import ? relative_to_file(p, n->source, value) : place;
    struct resolved at;
    if (!same(place, path) && (access(path, F_OK) < 0 || scrub_knows(p->policy, path)))
        path = place;
    if (!bring_named(n, place, path, &at) || !is_import || n->depth == IMPORT_DEPTH)
        return;
    if (same(place, path) && !lies_beside_copies(p, &at))
        place = at.path;
    bool is_led_to =
        is_trusted(n->e, at.path) && (is_suspect(n) || writable_link(&n->e->writable, &at));
    read_names(&(struct naming){n->e, n->group, place, at.path, path, n->depth + 1, is_led_to},
               read_file(p->pool, AT_FDCWD, at.path, SCRUB_LIMIT));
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
            else if (*(path = with_variables(n, path, &lost)))
                follow_path(n, path);
        }
    if (lost)
        warn_not_passed(p, n->title, lost);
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
            strings imports =
                key == KEY_NAMES_IMPORT ? imports_in(p->pool, text, line->text) : (strings){0};
            vec_each (path, &imports)
                follow_path(n, *path);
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

/* Reads a file that is not a private copy: the machine's, the project's, or an option's. */
static void read_uncopied(struct exposure *e, const struct setting *line, const char *path)
{
    struct resolved at;
    if (!follow_named_path(e->p->pool, path, &at) || !S_ISREG(at.mode) ||
        !is_resolved_inside(e->p, &at))
        return;
    const struct link *planted = writable_link(&e->writable, &at);
    read_names(&(struct naming){e, line->group, path, planted ? planted->path : at.path, path},
               read_file(e->p->pool, AT_FDCWD, at.path, SCRUB_LIMIT));
}

/* A folder may hold hundreds of files, and few name anything, so each gets a cheap check first. */
static void read_folders(struct exposure *e, const struct setting *line, const char *folder)
{
    struct planner *p = e->p;
    const struct setting *sign = policy_find(p->policy, KEY_NAMES_IMPORT, line->group, LAYER_FLAG);
    strings files = files_below(p, folder, path_name(line->text));
    vec_each (file, &files) {
        AUTO_POOL struct pool scratch = {0};
        const char *text = read_file(&scratch, AT_FDCWD, *file, SCRUB_LIMIT);
        if (text && (!has_suffix(*file, ".md") || sign || *front_matter(p, line->group, text)))
            read_uncopied(e, line, *file);
    }
}

/* An option may hold the settings themselves, as JSON or as KEY=VALUE. */
static void read_uncopied_files(struct exposure *e)
{
    struct planner *p = e->p;
    option_values values = agent_options(p->pool, p->policy);
    setting_each (line, p->policy, KEY_NAMES_FILE) {
        const char *any = strstr(line->text, "/**/");
        if (any)
            read_folders(e, line, pool_strndup(p->pool, line->text, (size_t)(any - line->text)));
        else if (*line->text == '/' || *line->text == '.')
            read_uncopied(e, line, path_join(p->pool, planned_cwd(p), line->text));
        vec_each (typed, &values) {
            const char *format = *typed->value == '{' ? ".json" : ".toml";
            if (!same(typed->option, line->text))
                continue;
            if (*typed->value == '{' || typed->line->key == KEY_OPTIONS_VALUE)
                read_names(&(struct naming){e, line->group, format, .title = line->text},
                           typed->value);
            else
                read_uncopied(e, line, typed_path(p->pool, p->facts, typed->value));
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

/* Named settings files are scrubbed and then read in turn, until no new rule appears. */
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
            read_uncopied_files(e);
        if (e->failed || layout->rules.count == scrubbed)
            return e->failed ? -1 : 0;
        layout_decide(e->p->pool, layout);
        if (plan_copies(e->p) < 0)
            return -1;
        read = scrubbed;
        scrubbed = layout->rules.count;
    }
}
