/* [import NAME]: finds the files to import. Each is treated like a built-in `private` line, so it
 * yields to a deny, is renewed as copies/renew.h says, and is never written back. */
#include "copies/copies.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "base/tree.h"

#define FOLDER "<folder>"
#define LOG ".jsonl"

enum {
    FILE_LIMIT = 10000,
    NAME_LIMIT = 200,
    PIECE_LIMIT = 4096, /* lines, or parts of long ones, in which a member is looked for */
};

struct importer {
    struct planner *p;
    strings *conversations;
    copy_requests requests;
    strings tops; /* the folders so far; the last is being walked */
    const struct setting *from, *member;
};

/* A folder's path as one name: a dash for each UTF-16 unit that is no letter or digit. A long one
 * is cut, and ends with the path's hash as Java reckons it, in base 36. */
static const char *dashed(struct pool *pool, const char *path)
{
    buffer name = {0};
    uint32_t hash = 0;
    for (const unsigned char *c = (const unsigned char *)path; *c;) {
        uint32_t code = *c & (*c >= 0xf0 ? 0x07 : *c >= 0xe0 ? 0x0f : *c >= 0xc0 ? 0x1f : 0xff);
        for (c++; (*c & 0xc0) == 0x80; c++)
            code = code << 6 | (*c & 0x3f);
        bool is_pair = code > 0xffff;
        buffer_add(pool, &name, code < 128 && isalnum((int)code) ? &(char){(char)code} : "--",
                   1U + is_pair);
        hash = is_pair ? (hash * 31 + 0xd7c0 + (code >> 10)) * 31 + 0xdc00 + (code & 0x3ff)
                       : hash * 31 + code;
    }
    const char *digits = "";
    for (long long n = llabs((int32_t)hash); n && name.count > NAME_LIMIT; n /= 36)
        digits = pool_printf(pool, "%c%s", tolower((DIGITS LETTERS)[n % 36]), digits);
    return pool_printf(pool, "%.*s%s%s", NAME_LIMIT, buffer_text(&name), *digits ? "-" : "",
                       digits);
}

/* The first string member of that name in a file of JSON lines. A plain search will do, since
 * quotes within a string are escaped. */
static const char *first_member(struct pool *pool, int dir, const char *file, const char *member)
{
    const int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
    AUTO_FD int fd = S_ISREG(stamp_at(dir, file, 0).mode) ? openat(dir, file, flags) : -1;
    FILE *in = fd < 0 ? NULL : fdopen(fd, "r");
    const char *key = pool_printf(pool, "\"%s\":", member), *found = NULL;
    char line[1 << 16];
    for (int n = 0; in && !found && n < PIECE_LIMIT && fgets(line, sizeof(line), in); n++) {
        const char *at = strstr(line, key);
        json_auto_t *value =
            at ? json_loads(at + strlen(key), JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, NULL)
               : NULL;
        found = json_is_string(value) ? pool_strdup(pool, json_string_value(value)) : NULL;
    }
    if (in && fd_take(&fd) >= 0)
        (void)fclose(in);
    return found;
}

/* A conversation that was held in a denied folder would tell what lies there. */
static bool is_in_workspace(const struct planner *p, const char *folder)
{
    const char *workspace = p->facts->workspace.path;
    vec_each (rule, &p->plan->layout.rules)
        if (rule->kind == MOUNT_HIDE && path_below(folder, rule->at.path) &&
            path_below(rule->at.path, workspace))
            return false;
    return path_below(folder, workspace);
}

/* Whether an entry belongs to this workspace. Two folders can have one dashed name, so the folder
 * that a conversation records counts first. The folder NAME goes with NAME.jsonl. */
static bool belongs(const struct importer *x, const struct tree_entry *entry)
{
    AUTO_POOL struct pool pool = {0};
    bool is_folder = S_ISDIR(entry->stat.stx_mode);
    const char *file = pool_printf(&pool, "%s%s", entry->name, is_folder ? LOG : "");
    const char *folder =
        has_suffix(file, LOG) ? first_member(&pool, entry->dir, file, x->member->text) : NULL;
    if (!folder && !strstr(x->from->text, FOLDER))
        return is_folder;
    if (!folder)
        return entry->depth > 1 || stamp_at(entry->dir, file, 0).mode;
    return *folder == '/' && is_in_workspace(x->p, path_real(&pool, path_clean(&pool, folder)));
}

static int add_file(const struct tree_entry *entry, void *context)
{
    struct importer *x = context;
    struct pool *pool = x->p->pool;
    if (!entry->depth || entry->leaving)
        return 0;
    const char *path = path_join(pool, *vec_last(&x->tops), entry->path);
    if (x->member && !belongs(x, entry))
        return TREE_SKIP;
    if (S_ISDIR(entry->stat.stx_mode))
        return 0;
    /* A link counts only if its target has the same suffix, so that it cannot bring in a key. */
    const char *real = path_real(pool, path), *kind = strrchr(entry->name, '.');
    if (S_ISLNK(entry->stat.stx_mode) && !(kind && has_suffix(real, kind)))
        return 0;
    if (x->requests.count == FILE_LIMIT) {
        planner_warn(x->p, "%s: only 10,000 files come in from %s; remove old ones there",
                     origin_text(pool, &x->from->origin), *vec_last(&x->tops));
        return -1;
    }
    vec_push(pool, &x->requests, (struct copy_request){path, RULE_BUILT_IN, x->from->origin});
    if (x->member)
        vec_push(pool, x->conversations, real);
    return 0;
}

static void import_for(struct importer *x, const char *folder)
{
    struct pool *pool = x->p->pool;
    const char *top = x->from->text, *sign = strstr(top, FOLDER);
    if (sign)
        top = pool_printf(pool, "%.*s%s%s", (int)(sign - top), top, dashed(pool, folder),
                          sign + strlen(FOLDER));
    if (strings_contain(&x->tops, top))
        return;
    vec_push(pool, &x->tops, top);
    AUTO_FD int dir = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir >= 0)
        (void)tree_walk(dir, ".", &(struct tree_walk){add_file, x});
}

copy_requests imports_find(struct planner *p)
{
    const struct host_facts *facts = p->facts;
    const char *cwd = facts->caller->cwd;
    struct importer x = {p, plan_part(p->plan, &copies_feature)};
    if (facts->purpose != PURPOSE_RUN)
        return x.requests;
    setting_each (from, p->policy, KEY_IMPORT_FROM) {
        x.from = from;
        x.member = policy_find(p->policy, KEY_IMPORT_BY_MEMBER, from->group, LAYER_FLAG);
        import_for(&x, facts->workspace.path);
        if (cwd && is_in_workspace(p, cwd))
            import_for(&x, cwd);
        if (facts->git.vouched && !x.member)
            import_for(&x, facts->git.main);
    }
    vec_sort(x.conversations, compare_strings);
    return x.requests;
}

/* An agent may keep an index of its conversations, which lacks those that have come in. */
int imports_set_variables(struct planner *p)
{
    const strings *conversations = plan_part(p->plan, &copies_feature);
    setting_each (set, p->policy, KEY_IMPORT_SET)
        if (conversations->count)
            variable_put(p, assignment_name(p->pool, set->text), strchr(set->text, '=') + 1,
                         set->origin);
    return 0;
}
