/* The merge goes by key, and takes all of a key's values together. */
#include "copies/git_merge.h"

#include "base/text.h"

struct named {
    const char *name;
    const struct git_entry *entry;
};

typedef VEC(struct named) by_name;

static int compare_named(const void *a, const void *b)
{
    const struct named *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : x->entry < y->entry ? -1 : 1;
}

static by_name sort_by_name(struct pool *pool, const git_entries *entries)
{
    by_name sorted = {0};
    vec_each (entry, entries)
        vec_push(pool, &sorted, (struct named){git_entry_name(pool, entry), entry});
    vec_sort(&sorted, compare_named);
    return sorted;
}

/* The sorted names of the keys whose values differ. A name may stand more than once. */
static strings changed_keys(struct pool *pool, const git_entries *before, const git_entries *after)
{
    by_name old = sort_by_name(pool, before), new = sort_by_name(pool, after);
    strings changed = {0};
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        int order = i == old.count   ? 1
                    : j == new.count ? -1
                                     : strcmp(old.items[i].name, new.items[j].name);
        if (order || !same(old.items[i].entry->value, new.items[j].entry->value))
            vec_push(pool, &changed, order < 0 ? old.items[i].name : new.items[j].name);
        i += order <= 0;
        j += order >= 0;
    }
    return changed;
}

static const char *header_of(struct pool *pool, const struct git_entry *entry)
{
    buffer name = {0};
    if (!entry->subsection)
        return pool_printf(pool, "[%s]", entry->section);
    for (const char *c = entry->subsection; *c; c++) {
        buffer_add(pool, &name, "\\", *c == '"' || *c == '\\');
        buffer_add(pool, &name, c, 1);
    }
    return pool_printf(pool, "[%s \"%s\"]", entry->section, buffer_text(&name));
}

/* The result is the host's text, with the command's own keys taken out of it and put at the end.
 * So it does not grow from one merge to the next. */
const char *git_config_merge(struct pool *pool, const char *base, const char *host,
                             const char *copy)
{
    git_entries old = git_config_parse(pool, base), theirs = git_config_parse(pool, host);
    git_entries ours = {0}, outranked = {0};
    if (copy[git_config_scan(pool, copy, &ours)])
        return host;
    strings by_host = changed_keys(pool, &old, &theirs),
            by_command = changed_keys(pool, &old, &ours);
    strings kept = {0}, lines = {0};
    vec_each (name, &by_command)
        if (!sorted_contain(&by_host, *name))
            vec_push(pool, &kept, *name);
    vec_each (entry, &theirs)
        if (sorted_contain(&kept, git_entry_name(pool, entry)))
            vec_push(pool, &outranked, *entry);

    const char *rest = git_config_without(pool, host, &outranked), *header = "";
    vec_push(pool, &lines, rest);
    vec_each (entry, &ours) {
        if (!sorted_contain(&kept, git_entry_name(pool, entry)))
            continue;
        if (!has_suffix(*vec_last(&lines), "\n"))
            vec_push(pool, &lines, "\n");
        if (!same(header, header_of(pool, entry))) {
            header = header_of(pool, entry);
            vec_push(pool, &lines, pool_printf(pool, "%s\n", header));
        }
        vec_push(
            pool, &lines,
            pool_printf(pool, "\t%.*s\n", (int)(entry->end - entry->start), copy + entry->start));
    }
    return text_join(pool, &lines, "");
}

bool git_config_clashes(struct pool *pool, const char *base, const char *host, const char *copy)
{
    git_entries old = git_config_parse(pool, base), theirs = git_config_parse(pool, host),
                ours = {0};
    if (copy[git_config_scan(pool, copy, &ours)])
        return true;
    strings by_host = changed_keys(pool, &old, &theirs),
            unlike = changed_keys(pool, &theirs, &ours);
    strings by_command = changed_keys(pool, &old, &ours);
    vec_each (name, &by_command)
        if (sorted_contain(&by_host, *name) && sorted_contain(&unlike, *name))
            return true;
    return false;
}
