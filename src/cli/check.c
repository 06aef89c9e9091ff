/* crewrt check: every error, and then the likely mistakes, as a compiler would list them. */
#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "plan/glob.h"

enum {
    URL_LIMIT = 64 /* each costs a search of its file, and no run takes more credentials */
};

struct checker {
    const struct invocation *in;
    struct pool *pool;
    size_t errors, warnings;
    const char *data_root;     /* the last that applies to every run, if it is known */
    bool admin_sets_data_root; /* for every run */
};

/* `message` starts with a place and ": ". */
static void report(struct checker *c, bool is_error, const char *message)
{
    const char *rest = strstr(message, ": "), *severity = is_error ? "error" : "warning";
    ++*(is_error ? &c->errors : &c->warnings);
    if (!is_error && c->in->verbosity == VERBOSITY_QUIET)
        return;
    if (rest)
        report_finding("%.*s: %s%s", (int)(rest - message), message, severity, rest);
    else
        report_finding("crewrt: %s: %s", severity, message);
}

PRINTF(3, 4)
static void warn(struct checker *c, const struct setting *setting, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = pool_vprintf(c->pool, format, args);
    va_end(args);
    report(c, false,
           pool_printf(c->pool, "%s: %s", origin_text(c->pool, &setting->origin), message));
}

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

/* Works out a value that is the same for every run. */
static bool resolve_fixed(struct checker *c, struct setting *setting, const char *data_root)
{
    struct variables variables = {c->in->caller, .data_root = data_root};
    struct error ignored;
    return !setting_uses(setting, USES_RUN | USES_ENV | (data_root ? 0 : USES_DATA_ROOT)) &&
           setting_resolve(c->pool, setting, &variables, &ignored) == 0;
}

static const char *data_root_of(struct checker *c, const struct policy_file *file)
{
    const struct setting *named = last_of(file, KEY_DATA_ROOT, NULL);
    if (!named)
        return c->data_root;
    struct setting root = *named;
    return resolve_fixed(c, &root, NULL) ? root.text : NULL;
}

static void check_path(struct checker *c, struct setting setting, const char *data_root)
{
    struct glob_result found = {0};
    struct resolved at;
    struct error ignored;
    if (!resolve_fixed(c, &setting, data_root) || setting.optional ||
        (setting.pattern && glob_expand(c->pool, setting.pattern, &found, &ignored) < 0) ||
        found.matches.count || path_resolve(c->pool, setting.text, &at, &ignored) < 0 ||
        at.presence != PATH_MISSING)
        return;
    if (setting.key != KEY_WRITE)
        warn(c, &setting,
             "%s = %s names nothing here, and is skipped; check the spelling, or write -PATH if "
             "that is expected",
             key_table[setting.key].name, setting.text);
    else if (!data_root || !path_below(setting.text, data_root))
        warn(c, &setting,
             "write = %s does not exist, which outside the data root stops a run; make it, or "
             "write -PATH to skip it",
             setting.text);
}

/* A credential may be spread over files, so one file's gaps are only likely mistakes. */
static void check_credential(struct checker *c, const struct policy_file *file,
                             const struct setting *url)
{
    const char *name = url->group;
    if ((!last_of(file, KEY_FROM_ENV, name) && !last_of(file, KEY_FROM_FILE, name)) ||
        !last_of(file, KEY_HEADER, name) || !last_of(file, KEY_BASE_URL_ENV, name))
        warn(c, url,
             "a credential also needs from-env or from-file, header and base-url-env; add "
             "them, unless another policy has them");
}

static void check_settings(struct checker *c, const struct policy_file *file)
{
    const char *data_root = data_root_of(c, file);
    unsigned seen_at[KEY_COUNT] = {0}, urls = 0;
    vec_each (setting, &file->settings) {
        const struct key_info *key = &key_table[setting->key];
        if (seen_at[setting->key] && !(key->flags & (KEY_REPEATS | KEY_GROUPED)))
            warn(c, setting, "%s takes one value, so this replaces line %u; keep one of them",
                 key->name, seen_at[setting->key]);
        seen_at[setting->key] = setting->origin.line;
        if (setting->key == KEY_DENY || setting->key == KEY_PROTECT || setting->key == KEY_WRITE)
            check_path(c, *setting, data_root);
        if (setting->key == KEY_URL && ++urls <= URL_LIMIT)
            check_credential(c, file, setting);
    }
}

static void check_lock(struct checker *c, const struct policy_file *file)
{
    const struct setting *lock = policy_file_lock(file);
    if (lock && file->layer != LAYER_ADMIN)
        warn(c, lock, "locked counts only in the admin's folder; move it there");
    if (!lock || file->layer != LAYER_ADMIN)
        return;
    if (!c->admin_sets_data_root && !last_of(file, KEY_DATA_ROOT, NULL))
        warn(c, lock,
             "the caller can dodge this lock by moving the data root, which it leaves unset; set "
             "data-root in [paths]");
    vec_each (setting, &file->settings) {
        bool is_place =
            setting->key == KEY_HOME_SKELETON || same(key_table[setting->key].section, "paths");
        if (setting->key <= KEY_MATCH_COMMAND)
            warn(c, setting,
                 "the caller can dodge this lock by choosing another %s; match on user, or on "
                 "nothing",
                 key_table[setting->key].name);
        else if (setting->key != KEY_ENV_SET &&
                 setting_uses(setting, USES_ENV | (is_place ? USES_HOME : 0)))
            warn(c, setting,
                 "the caller can dodge this lock by changing the environment, which this value "
                 "comes from; write it out, with ${user} if need be");
    }
}

static void warn_of_mistakes(struct checker *c, const struct policy_files *files)
{
    vec_each (file, &files->list)
        if (!last_of(file, KEY_MATCH_REPO, NULL) && !last_of(file, KEY_MATCH_AGENT, NULL) &&
            !last_of(file, KEY_MATCH_COMMAND, NULL) && last_of(file, KEY_DATA_ROOT, NULL)) {
            c->data_root = data_root_of(c, file);
            c->admin_sets_data_root |= file->layer == LAYER_ADMIN;
        }
    vec_each (file, &files->list)
        if (file->layer != LAYER_BUILT_IN) {
            check_lock(c, file);
            check_settings(c, file);
        }
    vec_each (stray, &files->strays)
        report(c, false,
               pool_printf(c->pool,
                           "%s: the name does not end in .ini, so the file is not read; rename or "
                           "remove it",
                           *stray));
}

/* What only shows when the layers meet, for the repo and agent that the options select. */
static void check_layers(struct checker *c)
{
    struct request request = c->in->request;
    strings forbidden = {0};
    struct host_facts facts;
    struct error err;
    request.sources.lock_errors = &forbidden;
    int result = host_facts_gather(c->pool, c->in->caller, &request, &facts, &err);
    if (result == 0) {
        facts.policy.variables.cache = cache_path(c->pool, &facts.cache);
        for (enum stage stage = STAGE_RULES; stage <= STAGE_FILES && result == 0; stage++)
            result = policy_resolve(c->pool, &facts.policy, stage, &err);
    }
    vec_sort(&forbidden, compare_strings);
    vec_each (error, &forbidden)
        if (error == forbidden.items || !same(*error, error[-1]))
            report(c, true, *error);
    /* Such as a variable that the runner will have, and this shell has not. */
    if (result < 0)
        report(c, false, err.text);
}

/* Named files are checked without the folders, as if they were the admin's. */
static struct policy_files read_named(struct checker *c)
{
    const strings *lists[] = {&c->in->operands, &c->in->request.sources.files};
    struct policy_files files = {0};
    array_each (list, lists)
        vec_each (path, *list) {
            enum layer layer = list == lists ? LAYER_ADMIN : LAYER_OPTION;
            vec_push(c->pool, &files.list, policy_read(c->pool, c->in->caller, *path, layer));
            vec_each (error, &vec_last(&files.list)->errors)
                vec_push(c->pool, &files.errors, *error);
        }
    return files;
}

static const char *counted(struct pool *pool, size_t count, const char *noun)
{
    return pool_printf(pool, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

int verb_check(const struct invocation *in, struct error *err)
{
    struct checker c = {in, in->pool};
    struct policy_files files = in->operands.count
                                    ? read_named(&c)
                                    : policy_load(in->pool, in->caller, &in->request.sources);
    size_t checked = 0;
    vec_each (file, &files.list)
        if (file->layer != LAYER_BUILT_IN && file->layer != LAYER_FLAG) {
            report_step("checking %s", file->path);
            checked++;
        }
    vec_each (error, &files.errors)
        report(&c, true, *error);
    if (!c.errors && !in->operands.count)
        check_layers(&c);
    warn_of_mistakes(&c, &files);
    if (isatty(STDERR_FILENO))
        report_note("checked %s: %s, %s", counted(in->pool, checked, "file"),
                    counted(in->pool, c.errors, "error"), counted(in->pool, c.warnings, "warning"));
    return c.errors ? EXIT_REFUSED : 0;
}
