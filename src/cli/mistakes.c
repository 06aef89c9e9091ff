/* Finds the lines of a policy that are allowed, but more likely a slip than meant. */
#include <sys/stat.h>

#include "base/path.h"
#include "base/resolve.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "locks/locks.h"
#include "plan/matches.h"

enum {
    URL_LIMIT = 64 /* each costs a search of its file, and no run takes more credentials */
};

struct review {
    struct pool *pool;
    const struct variables *run;
    findings *warnings;
    const char *data_root;     /* the last that applies to every run, if it is known */
    bool admin_sets_data_root; /* for every run */
    bool admin_locks_audit;
};

#define warn(c, setting, ...) finding_add((c)->pool, (c)->warnings, (setting)->origin, __VA_ARGS__)

static const struct setting *last_of(const struct policy_file *file, enum key key,
                                     const char *group)
{
    for (size_t i = file->settings.count; i-- > 0;) {
        const struct setting *setting = &file->settings.items[i];
        if (setting->key == key && (!group || same(setting->group, group)))
            return setting;
    }
    return NULL;
}

static struct variables variables_for(const struct review *c, const struct policy_file *file,
                                      const char *data_root)
{
    struct variables variables =
        c->run->workspace && file->applies ? *c->run : (struct variables){c->run->caller};
    variables.data_root = variables.data_root ? variables.data_root : data_root;
    return variables;
}

/* Works out a value that is the same for every run, or else for the one that --workspace names. */
static bool resolve_fixed(struct review *c, const struct policy_file *file, struct setting *setting,
                          const char *data_root)
{
    struct variables variables = variables_for(c, file, data_root);
    struct error ignored;
    return (variables.workspace || !setting_uses(setting, USES_RUN | USES_ENV)) &&
           setting_resolve(c->pool, setting, &variables, &ignored) == 0 && setting->text;
}

static const char *data_root_of(struct review *c, const struct policy_file *file)
{
    const struct setting *named = last_of(file, KEY_DATA_ROOT, NULL);
    if (!named)
        return c->data_root;
    struct setting root = *named;
    return resolve_fixed(c, file, &root, NULL) ? root.text : NULL;
}

static bool any_exists(struct review *c, const strings *paths)
{
    struct resolved at;
    struct error ignored;
    vec_each (path, paths)
        if (path_resolve(c->pool, *path, &at, &ignored) < 0 || at.presence != PATH_MISSING)
            return true;
    return false;
}

static void warn_of_nothing(struct review *c, const struct setting *setting, const char *data_root)
{
    if (setting->key != KEY_WRITE)
        warn(c, setting,
             "%s = %s names nothing here; check the spelling, or write -PATH if that is expected",
             key_table[setting->key].name, setting->text);
    else if (!data_root || !path_below(setting->text, data_root))
        warn(c, setting,
             "write = %s does not exist, which outside the data root stops a run; make it, or "
             "write -PATH to skip it",
             setting->text);
}

/* The file's rules become a policy of their own, so that they are matched as in a run. */
static void check_paths(struct review *c, const struct policy_file *file)
{
    static const enum key keys[] = {KEY_DENY, KEY_PROTECT, KEY_WRITE};
    const char *data_root = data_root_of(c, file);
    struct policy alone = {.variables = variables_for(c, file, data_root)};
    struct matches known = {0};
    struct error err;
    strings paths;
    vec_each (typed, &file->settings) {
        struct setting rule = *typed;
        if ((rule.key == KEY_DENY || rule.key == KEY_PROTECT || rule.key == KEY_WRITE ||
             rule.key == KEY_EXCEPT) &&
            resolve_fixed(c, file, &rule, data_root) && (!rule.optional || rule.key == KEY_EXCEPT))
            vec_push(c->pool, &alone.values[rule.key], rule);
    }
    array_each (key, keys)
        setting_each (rule, &alone, *key) {
            if (setting_matches(c->pool, &alone, rule, *key != KEY_WRITE, &known, &paths, &err) <
                0) {
                finding_add(c->pool, c->warnings, (struct origin){0}, "%s", err.text);
                return;
            }
            if (!any_exists(c, &paths))
                warn_of_nothing(c, rule, data_root);
        }
}

static void check_settings(struct review *c, const struct policy_file *file)
{
    unsigned seen_at[KEY_COUNT] = {0}, urls = 0;
    vec_each (setting, &file->settings) {
        const struct key_info *key = &key_table[setting->key];
        if (seen_at[setting->key] && !(key->flags & (KEY_REPEATS | KEY_GROUPED)))
            warn(c, setting, "%s takes one value, so this replaces line %u; keep one of them",
                 key->name, seen_at[setting->key]);
        seen_at[setting->key] = setting->origin.line;
        struct setting proxy = *setting;
        if (proxy.key == KEY_NET_UPSTREAM && resolve_fixed(c, file, &proxy, NULL) && proxy.number &&
            !strpbrk(proxy.text, ":@") && strcspn(proxy.text, ".") + 1 >= strlen(proxy.text))
            warn(c, setting,
                 "upstream = %s is taken for a proxy's name; write environment, none or "
                 "http://HOST:PORT",
                 proxy.text);
        /* A credential may be spread over files, so one file's gaps are only likely mistakes. */
        if (setting->key == KEY_URL && ++urls <= URL_LIMIT &&
            !last_of(file, KEY_HEADER, setting->group) && !last_of(file, KEY_USER, setting->group))
            warn(c, setting,
                 "a credential also needs header or user; add one, unless another policy has it");
    }
}

/* Of the keys in [match], only user and group are beyond the caller's choice. */
static bool is_chosen_by_caller(enum key key)
{
    return same(key_table[key].section, "match") && key != KEY_MATCH_USER && key != KEY_MATCH_GROUP;
}

/* Checks that users can write the data root, which root's own check and doctor would not notice. */
static void check_shared_root(struct review *c, const struct policy_file *file)
{
    const struct setting *named = last_of(file, KEY_DATA_ROOT, NULL);
    const char *root = named ? data_root_of(c, file) : NULL;
    struct stat st;
    if (!root || stat(root, &st) < 0 || st.st_uid != 0 || strcasestr(named->raw, "${user}") ||
        setting_uses(named, USES_HOME))
        return;
    if (!(st.st_mode & (S_IWGRP | S_IWOTH)))
        warn(c, named,
             "only root can make its state in %s, so the runs of other users fail; as root, run "
             "chmod 1777 %s",
             root, root);
    else if (!(st.st_mode & S_ISVTX))
        warn(c, named, "users can move each other's state in %s; as root, run chmod +t %s", root,
             root);
}

static void check_lock(struct review *c, const struct policy_file *file)
{
    const struct setting *lock = policy_file_lock(file);
    if (lock && file->layer != LAYER_ADMIN)
        warn(c, lock, "%s counts only in the admin's folder; move it there",
             key_table[lock->key].name);
    if (!lock || file->layer != LAYER_ADMIN)
        return;
    check_shared_root(c, file);
    const struct setting *audit = last_of(file, KEY_AUDIT_SYSLOG, NULL);
    if (audit && !c->admin_locks_audit)
        warn(c, audit, "the caller can change this, unrecorded; add lock = audit.syslog");
    if (!c->admin_sets_data_root && !last_of(file, KEY_DATA_ROOT, NULL) &&
        policy_file_locks(file, KEY_DATA_ROOT))
        warn(c, lock,
             "the caller can dodge this lock by moving the data root, which it leaves unset; set "
             "data-root in [paths]");
    vec_each (setting, &file->settings) {
        bool is_place =
            setting->key == KEY_HOME_SKELETON || same(key_table[setting->key].section, "paths");
        if (is_chosen_by_caller(setting->key))
            warn(
                c, setting,
                "the caller can dodge this lock by choosing another %s; match on user or group, or "
                "on nothing",
                key_table[setting->key].name);
        else if (setting->key != KEY_ENV_SET &&
                 setting_uses(setting, USES_ENV | (is_place ? USES_HOME : 0)) &&
                 policy_file_locks(file, setting->key))
            warn(c, setting,
                 "the caller can dodge this lock by changing the environment, which this value "
                 "comes from; write it out, with ${user} if need be");
    }
}

static bool is_for_every_run(const struct policy_file *file)
{
    vec_each (setting, &file->settings)
        if (is_chosen_by_caller(setting->key))
            return false;
    return true;
}

void find_mistakes(struct pool *pool, const struct policy_files *files, const struct variables *run,
                   findings *warnings)
{
    struct review c = {pool, run, warnings};
    vec_each (file, &files->list)
        c.admin_locks_audit |=
            file->layer == LAYER_ADMIN && policy_file_locks(file, KEY_AUDIT_SYSLOG);
    vec_each (file, &files->list)
        if (is_for_every_run(file) && last_of(file, KEY_DATA_ROOT, NULL)) {
            c.data_root = data_root_of(&c, file);
            c.admin_sets_data_root |= file->layer == LAYER_ADMIN;
        }
    vec_each (file, &files->list)
        if (file->layer != LAYER_BUILT_IN) {
            check_lock(&c, file);
            check_settings(&c, file);
            check_paths(&c, file);
        }
    vec_each (stray, &files->strays)
        finding_add(pool, warnings, (struct origin){.file = *stray},
                    "the name does not end in .ini, so the file is not read; rename or remove it");
}
