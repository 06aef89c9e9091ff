/* Suggests few and narrow lines: a file by its name, unless its folder has many that are wanted. In
 * the home, a path to be written gets a private copy, so that the user's own stays as it is. */
#include "learn/suggest.h"

#include "base/path.h"
#include "base/report.h"
#include "base/text.h"
#include "net/hosts.h"
#include "policy/lock.h"

enum {
    MANY = 4,          /* lines in one folder, which the folder's own line then replaces */
    LINE_LIMIT = 200,  /* of rules, and of comments */
    HOST_LIMIT = 1000, /* well within a policy's limits */
};

struct suggestion {
    const char *path;
    enum key key;
    const char *objection; /* why it is only a comment, or NULL */
};

typedef VEC(struct suggestion) suggestions;

const char *path_as_value(struct pool *pool, const char *path)
{
    bool globs = strpbrk(path, "*?[");
    buffer value = {0};
    for (const char *c = path; *c; c++) {
        if (*c == '$' || (globs && strchr("*?[\\", *c)))
            buffer_add(pool, &value, *c == '$' ? "$" : "\\", 1);
        buffer_add(pool, &value, c, 1);
    }
    if (!strpbrk(path, " ,"))
        return buffer_text(&value);
    char quote = strchr(path, '"') ? '\'' : '"';
    return pool_printf(pool, "%c%s%c", quote, buffer_text(&value), quote);
}

static const char *line_for(struct pool *pool, const struct host_facts *facts,
                            const struct suggestion *want)
{
    const char *in_home = path_below(want->path, facts->caller->home);
    return pool_printf(
        pool, "%s = %s", key_table[want->key].name,
        path_as_value(pool, in_home ? pool_printf(pool, "~/%s", in_home) : want->path));
}

/* The command chose the name. So the line is read back as a policy would be, and must mean that one
 * path and nothing else. */
static bool reads_back(struct pool *pool, const struct host_facts *facts,
                       const struct suggestion *want)
{
    const char *text =
        pool_printf(pool, "[filesystem]\n%s", text_printable(pool, line_for(pool, facts, want)));
    struct policy_file file = {"", LAYER_USER};
    struct error ignored;
    policy_parse(pool, &file, text, strlen(text));
    struct setting *setting = file.settings.items;
    return !file.errors.count && file.settings.count == 1 &&
           setting_resolve(pool, setting, &facts->policy.variables, &ignored) == 0 &&
           !setting->pattern && same(setting->text, want->path);
}

static struct suggestion judged(struct pool *pool, const struct host_facts *facts,
                                struct suggestion want)
{
    if (!want.objection)
        want.objection = caution_about(pool, facts, want.path, want.key == KEY_WRITE);
    if (!want.objection && !reads_back(pool, facts, &want))
        want.objection = "a policy would take its name for something else; use a flag";
    if (!want.objection)
        want.objection = policy_advice(pool, &facts->policy, want.key, want.path, NULL);
    return want;
}

/* Sorts by path. For one path, a read comes after a write. */
static int by_path(const void *a, const void *b)
{
    const struct suggestion *x = a, *y = b;
    int order = path_compare(x->path, y->path);
    return order ? order : (x->key == KEY_READ) - (y->key == KEY_READ);
}

static suggestions gather(struct pool *pool, const struct host_facts *facts, const json_t *lines)
{
    suggestions all = {0};
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line) {
        const char *path = json_field(line, json_field(line, "folder") ? "folder" : "path");
        const char *access = json_field(line, "access");
        if (!path || *path != '/' || !access)
            continue;
        struct suggestion want = {path_clean(pool, path), KEY_READ, json_field(line, "objection")};
        if (same(access, "write"))
            want.key = path_below(path, facts->caller->home) || path_below(path, facts->home.path)
                           ? KEY_PRIVATE
                           : KEY_WRITE;
        vec_push(pool, &all, want);
    }
    vec_sort(&all, by_path);
    return all;
}

/* A folder that was only passed through needs no line: it appears with what is shown in it. */
static suggestions choose(struct pool *pool, const struct host_facts *facts, const suggestions *all)
{
    suggestions chosen = {0};
    struct suggestion writable = {0};
    vec_each (want, all) {
        bool on_the_way =
            want->key == KEY_READ && want < vec_last(all) && path_below(want[1].path, want->path);
        if (on_the_way)
            continue;
        struct suggestion result = judged(pool, facts, *want);
        if (!result.objection && writable.path && path_below(want->path, writable.path))
            continue;
        if (!result.objection && result.key != KEY_READ)
            writable = result;
        vec_push(pool, &chosen, result);
    }
    return chosen;
}

/* Replaces many reads below a folder by one, the deepest folders first. */
static void fold(struct pool *pool, const struct host_facts *facts, suggestions *list)
{
    suggestions kept = {0};
    vec_each (want, list) {
        vec_push(pool, &kept, *want);
        for (const char *folder = path_parent(pool, want->path);
             !same(folder, "/") && (want == vec_last(list) || !path_below(want[1].path, folder));
             folder = path_parent(pool, folder)) {
            size_t first = kept.count;
            bool only_reads = true;
            while (first && path_below(kept.items[first - 1].path, folder)) {
                first--;
                only_reads &= kept.items[first].key == KEY_READ && !kept.items[first].objection;
            }
            struct suggestion whole = {folder, KEY_READ};
            if (kept.count - first < MANY || !only_reads || judged(pool, facts, whole).objection)
                continue;
            kept.count = first;
            vec_push(pool, &kept, whole);
        }
    }
    *list = kept;
}

static void print_suggestions(struct pool *pool, const struct host_facts *facts,
                              const suggestions *list, bool as_comments)
{
    size_t count = 0;
    vec_each (want, list) {
        if ((want->objection != NULL) != as_comments || ++count > LINE_LIMIT)
            continue;
        if (as_comments)
            print_line("# Not suggested, to %s: %s (%s)", want->key == KEY_READ ? "read" : "write",
                       want->path, want->objection);
        else
            print_line("%s", line_for(pool, facts, want));
    }
    if (count > LINE_LIMIT)
        print_line("# %zu more are left out.", count - LINE_LIMIT);
}

static bool suggest_files(struct pool *pool, const struct host_facts *facts, const json_t *lines)
{
    suggestions all = gather(pool, facts, lines), chosen = choose(pool, facts, &all);
    if (!chosen.count)
        return false;
    fold(pool, facts, &chosen);
    print_line("# The command asked for these files. Keep those that it may see.");
    print_line("[filesystem]");
    print_suggestions(pool, facts, &chosen, false);
    print_suggestions(pool, facts, &chosen, true);
    return true;
}

/* The command chose these names, so each is parsed again before it becomes a line of policy. */
static bool suggest_hosts(struct pool *pool, const json_t *lines)
{
    json_auto_t *seen = allocated(json_object());
    const char *said = "";
    json_t *line;
    size_t i;
    json_array_foreach (lines, i, line) {
        const char *wanted = json_field(line, "suggest"), *reason = json_field(line, "reason");
        struct host host;
        struct error ignored;
        if (!wanted || !reason || host_parse(pool, wanted, &host, &ignored) < 0 ||
            json_object_get(seen, wanted = host_format(pool, &host)))
            continue;
        if (!json_object_size(seen)) {
            print_line("# The command asked for these hosts. Keep those that you trust.");
            print_line("# Any entry makes allowlist the default mode.");
            print_line("[network]");
        }
        json_object_set_new(seen, wanted, json_null());
        if (json_object_size(seen) > HOST_LIMIT)
            continue;
        if (json_field(line, "via") && same(json_field(line, "via"), "lookup"))
            reason = "its name was looked up; add its port, as in :22, unless that is 80 or 443";
        if (!same(said, reason))
            print_line("# Refused: %s", said = reason);
        print_line("allow = %s", wanted);
    }
    if (json_object_size(seen) > HOST_LIMIT)
        print_line("# %zu more are left out.", json_object_size(seen) - HOST_LIMIT);
    return json_object_size(seen);
}

/* Under a lock, the helper logs the lock in place of the missing entry. */
bool suggest_policy(struct pool *pool, const struct host_facts *facts, const json_t *lines)
{
    const char *lock = NULL;
    bool files = suggest_files(pool, facts, lines);
    for (size_t i = 0; !lock && i < json_array_size(lines); i++)
        lock = json_field(json_array_get(lines, i), "locked");
    if (lock)
        print_line("# For the refused hosts that crewrt log lists, ask the admin, since %s locks "
                   "the policy.",
                   lock);
    return suggest_hosts(pool, lines) || files || lock;
}
