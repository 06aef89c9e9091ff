/* A few narrow lines: a file by its name, unless its folder has many that are wanted. In the home,
 * what the command wants to change gets a private copy, so that the user's own stays as it is. */
#include "cli/suggest.h"

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "cli/caution.h"
#include "policy/lock.h"

enum {
    MANY = 4,         /* lines in one folder, which the folder's own line then replaces */
    LINE_LIMIT = 200, /* of rules, and of comments */
};

struct want {
    const char *path;
    enum key key;
    const char *objection; /* why it is only a comment, or NULL */
};

typedef VEC(struct want) wants;

struct suggester {
    struct pool *pool;
    const struct host_facts *facts;
};

static const char *line_for(const struct suggester *s, const struct want *want)
{
    const char *in_home = path_below(want->path, s->facts->caller->home);
    const char *value = in_home ? pool_printf(s->pool, "~/%s", in_home) : want->path;
    bool is_plain = !value[strspn(value, LETTERS DIGITS "/~._-+@")];
    buffer escaped = {0};
    for (; *value; value++)
        buffer_add(s->pool, &escaped, *value == '$' ? "$$" : value, *value == '$' ? 2 : 1);
    return pool_printf(s->pool, is_plain ? "%s = %s" : "%s = \"%s\"", key_table[want->key].name,
                       buffer_text(&escaped));
}

/* The command chose the name. So the line is read back as a policy would be, and must mean that one
 * path and nothing else. */
static bool reads_back(const struct suggester *s, const struct want *want)
{
    const char *text =
        pool_printf(s->pool, "[filesystem]\n%s", text_printable(s->pool, line_for(s, want)));
    struct policy_file file = {"", LAYER_USER};
    struct error ignored;
    policy_parse(s->pool, &file, text, strlen(text));
    struct setting *setting = file.settings.items;
    return !file.errors.count && file.settings.count == 1 &&
           setting_resolve(s->pool, setting, &s->facts->policy.variables, &ignored) == 0 &&
           !setting->pattern && same(setting->text, want->path);
}

static struct want judged(const struct suggester *s, struct want want)
{
    if (!want.objection)
        want.objection = caution_about(s->pool, s->facts, want.path, want.key == KEY_WRITE);
    if (!want.objection && !reads_back(s, &want))
        want.objection = "a policy would take its name for something else; use a flag";
    if (!want.objection)
        want.objection = policy_advice(s->pool, &s->facts->policy, want.key, want.path, NULL);
    return want;
}

/* On one path, reading comes last. */
static int by_path(const void *a, const void *b)
{
    const struct want *x = a, *y = b;
    int order = path_compare(x->path, y->path);
    return order ? order : (x->key == KEY_READ) - (y->key == KEY_READ);
}

static wants gather(const struct suggester *s, const json_t *lines)
{
    wants all = {0};
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line) {
        const char *path = json_field(line, json_field(line, "folder") ? "folder" : "path");
        const char *access = json_field(line, "access");
        if (!path || *path != '/' || !access)
            continue;
        struct want want = {path_clean(s->pool, path), KEY_READ, json_field(line, "objection")};
        if (same(access, "write"))
            want.key =
                path_below(path, s->facts->caller->home) || path_below(path, s->facts->home.path)
                    ? KEY_PRIVATE
                    : KEY_WRITE;
        vec_push(s->pool, &all, want);
    }
    vec_sort(&all, by_path);
    return all;
}

/* A folder that was only passed on the way appears with what is shown in it. */
static wants choose(const struct suggester *s, const wants *all)
{
    wants chosen = {0};
    struct want writable = {0};
    vec_each (want, all) {
        bool on_the_way =
            want->key == KEY_READ && want < vec_last(all) && path_below(want[1].path, want->path);
        if (on_the_way)
            continue;
        struct want result = judged(s, *want);
        if (!result.objection && writable.path && path_below(want->path, writable.path))
            continue;
        if (!result.objection && result.key != KEY_READ)
            writable = result;
        vec_push(s->pool, &chosen, result);
    }
    return chosen;
}

/* Replaces many reads below a folder by one, the deepest folders first. */
static void fold(const struct suggester *s, wants *list)
{
    wants kept = {0};
    vec_each (want, list) {
        vec_push(s->pool, &kept, *want);
        for (const char *folder = path_parent(s->pool, want->path);
             !same(folder, "/") && (want == vec_last(list) || !path_below(want[1].path, folder));
             folder = path_parent(s->pool, folder)) {
            size_t first = kept.count;
            bool only_reads = true;
            while (first && path_below(kept.items[first - 1].path, folder)) {
                first--;
                only_reads &= kept.items[first].key == KEY_READ && !kept.items[first].objection;
            }
            struct want whole = {folder, KEY_READ};
            if (kept.count - first < MANY || !only_reads || judged(s, whole).objection)
                continue;
            kept.count = first;
            vec_push(s->pool, &kept, whole);
        }
    }
    *list = kept;
}

static void print_wants(const struct suggester *s, const wants *list, bool as_comments)
{
    size_t count = 0;
    vec_each (want, list) {
        if ((want->objection != NULL) != as_comments || ++count > LINE_LIMIT)
            continue;
        if (as_comments)
            print_line("# Not suggested, to %s: %s (%s)", want->key == KEY_READ ? "read" : "write",
                       want->path, want->objection);
        else
            print_line("%s", line_for(s, want));
    }
    if (count > LINE_LIMIT)
        print_line("# %zu more are left out.", count - LINE_LIMIT);
}

bool suggest_files(struct pool *pool, const struct host_facts *facts, const json_t *lines)
{
    const struct suggester s = {pool, facts};
    wants all = gather(&s, lines), chosen = choose(&s, &all);
    if (!chosen.count)
        return false;
    fold(&s, &chosen);
    print_line("# The command asked for these files. Keep those that it may see.");
    print_line("[filesystem]");
    print_wants(&s, &chosen, false);
    print_wants(&s, &chosen, true);
    return true;
}
