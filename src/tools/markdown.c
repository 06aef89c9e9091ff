/* For [names]: finds the files in folders of instructions, their front matter and their imports. */
#include <fnmatch.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "tools/names.h"

enum {
    WALK_LIMIT = 5000
};

/* Only the wanted keys are kept, since the rest is often invalid YAML, which the agents forgive. */
const char *front_matter(struct planner *p, const char *group, const char *text)
{
    buffer kept = {0};
    bool is_wanted = false;
    if (!after_prefix(text + strspn(text, "\xef\xbb\xbf"), "---"))
        return "";
    for (const char *c = text; (c = strchr(c, '\n')) && !after_prefix(++c, "---");) {
        if (!strchr(" \t\r\n#-", *c)) {
            const char *name = c + strspn(c, "\"'");
            size_t length = strcspn(name, "\"': \n");
            is_wanted = false;
            setting_each (line, p->policy, KEY_NAMES_COMMAND)
                is_wanted |= same(line->group, group) && !strncmp(line->text, name, length) &&
                             line->text[length] == '.';
        }
        if (is_wanted)
            buffer_add(p->pool, &kept, c, strcspn(c, "\n") + !!strchr(c, '\n'));
    }
    return kept.count ? buffer_text(&kept) : "";
}

/* An import is the sign and a path, at the start of a word or after markup, and outside code. */
strings imports_in(struct pool *pool, const char *text, const char *sign)
{
    strings paths = {0};
    for (const char *c = text, *last = strchr(text, 0); *c; c++) {
        size_t ticks = strspn(c, "`");
        const char *end = ticks ? memmem(c + ticks, (size_t)(last - c) - ticks, c, ticks) : NULL;
        if (ticks)
            c = (end && (ticks > 2 || !memchr(c, '\n', (size_t)(end - c))) ? end : c) + ticks - 1;
        const char *path = *c == *sign ? after_prefix(c, sign) : NULL;
        if (!path || (c > text && !strchr(" \t\n*_~[>)`\xbf", c[-1]))) /* 0xbf ends a BOM */
            continue;
        buffer name = {0};
        for (; !strchr(" \t\r\n#*]<`", *path); path++)
            buffer_add(pool, &name, after_prefix(path, "\\ ") ? ++path : path, 1);
        if (name.count)
            vec_push(pool, &paths, buffer_text(&name));
        size_t length = name.count;
        while (length && strchr("_~.,;:!?)", name.items[length - 1]))
            length--;
        if (length && strpbrk(buffer_text(&name) + length, "_~")) /* these may close emphasis */
            vec_push(pool, &paths, pool_strndup(pool, name.items, length));
        c = path - 1;
    }
    return paths;
}

/* A folder that holds the named file, as a skill's folder does, is not searched further. */
static void search(struct planner *p, const char *top, const char *pattern, strings *found)
{
    struct pool *pool = p->pool;
    strings paths = {0};
    vec_push(pool, &paths, top);
    for (size_t i = 0; i < paths.count && i < WALK_LIMIT; i++) {
        const char *path = paths.items[i],
                   *file = *pattern == '*' ? path : path_join(pool, path, pattern);
        strings names = {0};
        if (*pattern == '*' ? fnmatch(pattern, path_name(path), 0) == 0 : access(file, F_OK) == 0)
            vec_push(pool, found, file);
        else if (paths.count <= WALK_LIMIT)
            (void)dir_list(pool, AT_FDCWD, path, &names);
        vec_each (name, &names)
            if (**name != '.' && paths.count <= WALK_LIMIT)
                vec_push(pool, &paths, path_join(pool, path, *name));
    }
    if (paths.count > WALK_LIMIT)
        planner_warn(p, "%s: only 5,000 entries are searched for named paths; add a read rule",
                     top);
}

strings files_below(struct planner *p, const char *folder, const char *pattern)
{
    strings found = {0};
    if (*folder != '*')
        search(p, path_join(p->pool, planned_cwd(p), folder), pattern, &found);
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_PRIVATE && S_ISDIR(rule->at.mode) && *folder == '*' &&
            fnmatch(folder, rule->at.path, 0) == 0)
            search(p, rule->at.path, pattern, &found);
    return found;
}
