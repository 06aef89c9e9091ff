/* The merge goes by key, and takes all of a key's values together. */
#include "copies/git_merge.h"

#include "base/text.h"

struct keyed_entry {
    const char *name; /* a hash of the header, which can be long, and then the key */
    struct git_entry entry, header;
};

typedef VEC(struct keyed_entry) keyed_entries;

/* Returns whether git could read all of the text. */
static bool read_entries(struct pool *pool, const char *text, keyed_entries *out)
{
    git_entries entries = {0};
    struct git_entry header = {0};
    const char *hash = "";
    /* A key before the first header would join whichever section it came to stand in. */
    bool is_read =
        !text[git_config_outline(pool, text, &entries)] && !(entries.count && entries.items[0].key);
    vec_each (entry, &entries) {
        if (entry->key) {
            vec_push(
                pool, out,
                (struct keyed_entry){pool_printf(pool, "%s.%s", hash, entry->key), *entry, header});
            continue;
        }
        header = *entry;
        header.key = "";
        hash = text_hash(pool, git_entry_name(pool, &header));
    }
    return is_read;
}

static int by_name(const void *a, const void *b)
{
    const struct keyed_entry *x = a, *y = b;
    int order = strcmp(x->name, y->name);
    return order ? order : x->entry.start < y->entry.start ? -1 : 1;
}

static int by_place(const void *a, const void *b)
{
    return ((const struct keyed_entry *)a)->entry.start <
                   ((const struct keyed_entry *)b)->entry.start
               ? -1
               : 1;
}

/* The sorted names of the keys whose values differ. A name may stand more than once. */
static strings changed_keys(struct pool *pool, keyed_entries old, keyed_entries new)
{
    strings changed = {0};
    vec_sort(&old, by_name);
    vec_sort(&new, by_name);
    for (size_t i = 0, j = 0; i < old.count || j < new.count;) {
        int order = i == old.count   ? 1
                    : j == new.count ? -1
                                     : strcmp(old.items[i].name, new.items[j].name);
        if (order || !same(old.items[i].entry.value, new.items[j].entry.value))
            vec_push(pool, &changed, order < 0 ? old.items[i].name : new.items[j].name);
        i += order <= 0;
        j += order >= 0;
    }
    vec_sort(&new, by_place);
    return changed;
}

static void add_line(struct pool *pool, buffer *out, const char *text,
                     const struct git_entry *entry)
{
    buffer_add(pool, out, "\n", out->count && *vec_last(out) != '\n');
    buffer_add(pool, out, "\t", text[entry->start] != '[');
    buffer_add(pool, out, text + entry->start, entry->end - entry->start);
    buffer_add(pool, out, "\n", 1);
}

/* The result is the host's text, with the command's own keys taken out of it and put at the end.
 * So it does not grow from one merge to the next. */
const char *git_config_merge(struct pool *pool, const char *base, const char *host,
                             const char *copy, bool *clashed)
{
    keyed_entries old = {0}, theirs = {0}, ours = {0};
    (void)read_entries(pool, base, &old);
    (void)read_entries(pool, host, &theirs);
    if ((*clashed = !read_entries(pool, copy, &ours)))
        return host;
    strings by_command = changed_keys(pool, old, ours), unlike = changed_keys(pool, theirs, ours);
    strings by_host = changed_keys(pool, old, theirs), kept = {0};
    vec_each (name, &by_command)
        if (!sorted_contain(&by_host, *name))
            vec_push(pool, &kept, *name);
        else
            *clashed |= sorted_contain(&unlike, *name);
    git_entries outranked = {0};
    vec_each (their, &theirs)
        if (sorted_contain(&kept, their->name))
            vec_push(pool, &outranked, their->entry);

    const char *rest = git_config_without(pool, host, &outranked);
    buffer out = {0};
    buffer_add(pool, &out, rest, strlen(rest));
    size_t header_end = 0;
    vec_each (own, &ours) {
        if (!sorted_contain(&kept, own->name))
            continue;
        if (own->header.end != header_end)
            add_line(pool, &out, copy, &own->header);
        header_end = own->header.end;
        add_line(pool, &out, copy, &own->entry);
    }
    return out.items;
}
