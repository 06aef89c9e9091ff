/* The patterns are those of gitignore(5). */
#include "draft/ignore.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>

#include "base/path.h"
#include "base/text.h"

#define RULES DRAFT_BASE "/ignore"

struct pattern {
    strings parts;
    bool negated, folder_only, anchored;
};

struct ignore_scope {
    size_t length; /* of its folder's path */
    VEC(struct pattern) patterns;
    const struct ignore_scope *outer;
};

static const char *next_component(const char *path)
{
    const char *slash = strchrnul(path, '/');
    return *slash ? slash + 1 : slash;
}

static bool component_matches(const char *part, const char *path)
{
    char name[NAME_MAX + 1];
    size_t length = strcspn(path, "/");
    *(char *)mempcpy(name, path, length < NAME_MAX ? length : NAME_MAX) = '\0';
    return fnmatch(part, name, 0) == 0;
}

/* A ** stands for any number of components. After a mismatch, only the last has to take another. */
static bool parts_match(const strings *parts, const char *path)
{
    const char *retry_path = NULL;
    for (size_t i = 0, retry = 0; i < parts->count || *path;) {
        if (i < parts->count && same(parts->items[i], "**")) {
            retry = ++i;
            retry_path = path;
        } else if (i < parts->count && *path && component_matches(parts->items[i], path)) {
            i++;
            path = next_component(path);
        } else if (retry_path && *retry_path) {
            i = retry;
            path = retry_path = next_component(retry_path);
        } else {
            return false;
        }
    }
    return true;
}

/* A space at the end counts only after a backslash. */
static const char *trimmed(struct pool *pool, const char *line)
{
    size_t length = strlen(line) - has_suffix(line, "\r"), solid = 0;
    for (size_t i = 0; i < length; i++) {
        bool counts = line[i] != ' ';
        i += line[i] == '\\' && i + 1 < length;
        solid = counts ? i + 1 : solid;
    }
    return pool_strndup(pool, line, solid);
}

static void add_pattern(struct pool *pool, struct ignore_scope *scope, const char *line)
{
    struct pattern pattern = {.negated = *line == '!', .folder_only = has_suffix(line, "/")};
    pattern.parts = text_split(pool, line + pattern.negated, '/');
    pattern.anchored = pattern.parts.count > 1 || line[pattern.negated] == '/';
    if (*line == '#' || !pattern.parts.count)
        return;
    /* A last ** matches what is inside a folder, and not the folder. */
    if (pattern.anchored && same(*vec_last(&pattern.parts), "**"))
        vec_push(pool, &pattern.parts, "*");
    vec_push(pool, &scope->patterns, pattern);
}

size_t ignore_judge(const struct ignore *ignore, const struct found *found)
{
    const struct ignore_level *level = &ignore->levels[found->depth - 1];
    if (level->ignored_at)
        return level->ignored_at;
    for (const struct ignore_scope *scope = level->scope; scope; scope = scope->outer)
        for (size_t i = scope->patterns.count; i-- > 0;) {
            const struct pattern *pattern = &scope->patterns.items[i];
            const char *below = found->path + scope->length + (scope->length > 0);
            if ((pattern->folder_only && !S_ISDIR(found->st.st_mode)) ||
                !parts_match(&pattern->parts, pattern->anchored ? below : found->name))
                continue;
            if (pattern->negated)
                return 0;
            /* Where all that is in a folder is ignored, to name the folder is to name that. */
            bool all = found->depth > 1 && same(*vec_last(&pattern->parts), "*");
            return strlen(found->path) - (all ? strlen(found->name) + 1 : 0);
        }
    return 0;
}

static int by_folder(const void *path, const void *file)
{
    return path_compare(path, ((const struct ignore_file *)file)->folder);
}

void ignore_enter(struct ignore *ignore, const struct found *folder)
{
    struct ignore_level *level = &ignore->levels[folder->depth];
    *level = folder->depth ? (struct ignore_level){level[-1].scope, ignore_judge(ignore, folder)}
                           : (struct ignore_level){0};
    const struct ignore_file *file = ignore->files.count
                                         ? bsearch(folder->path, ignore->files.items,
                                                   ignore->files.count, sizeof(*file), by_folder)
                                         : NULL;
    if (!file)
        return;
    struct ignore_scope *scope = pool_alloc(ignore->pool, sizeof(*scope));
    *scope =
        (struct ignore_scope){strlen(folder->path), .outer = file->is_top ? NULL : level->scope};
    strings lines = text_split(ignore->pool, file->text, '\n');
    vec_each (line, &lines)
        add_pattern(ignore->pool, scope, trimmed(ignore->pool, *line));
    level->scope = scope;
    if (file->is_top)
        level->ignored_at = 0;
}

int ignore_save(const struct ignore *ignore, const struct draft *draft, struct error *err)
{
    buffer bytes = {0};
    vec_each (file, &ignore->files) {
        const char *fields[] = {file->folder, file->text, file->is_top ? "top" : ""};
        array_each (field, fields)
            buffer_add(ignore->pool, &bytes, *field, strlen(*field) + 1);
    }
    if (file_replace(ignore->pool, draft_part(ignore->pool, draft, RULES), &bytes) < 0)
        return fail(err, "cannot write in %s: %m", draft->path);
    return 0;
}

int ignore_load(struct ignore *ignore, const struct draft *draft, struct error *err)
{
    const char *path = draft_part(ignore->pool, draft, RULES);
    strings fields = {0};
    if (file_read_strings(ignore->pool, path, &fields) < 0)
        return fail(err, "cannot read %s: %m", path);
    for (size_t i = 0; i + 2 < fields.count; i += 3)
        vec_push(ignore->pool, &ignore->files,
                 (struct ignore_file){fields.items[i], fields.items[i + 1], *fields.items[i + 2]});
    return 0;
}
