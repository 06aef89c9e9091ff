/* crewrt check */
#include <sys/stat.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "plan/glob.h"

struct checker {
    const struct invocation *in;
    struct pool *pool;
    size_t errors;
};

/* Compiler-style, so that editors can jump to it. */
static void report(struct checker *c, const char *severity, const char *located)
{
    const char *rest = strstr(located, ": ");
    c->errors += same(severity, "error");
    if (same(severity, "error") || c->in->verbosity != VERBOSITY_QUIET)
        report_finding("%.*s: %s%s", rest ? (int)(rest - located) : 6, rest ? located : "crewrt",
                       severity, rest ? rest : pool_printf(c->pool, ": %s", located));
}

static void warn(struct checker *c, const struct setting *setting, const char *message)
{
    report(c, "warning",
           pool_printf(c->pool, "%s: %s", origin_text(c->pool, &setting->origin), message));
}

static const struct setting *first_of(const struct policy_file *file, enum key key,
                                      const char *group)
{
    vec_each (setting, &file->settings)
        if (setting->key == key && (!group || same(setting->group, group)))
            return setting;
    return NULL;
}

static bool depends_on_the_run(const struct setting *setting)
{
    static const char *const variables[] = {"repo}", "agent}", "workspace}", "cache}", "${env:"};
    array_each (variable, variables)
        if (strcasestr(setting->raw, *variable))
            return true;
    return false;
}

static void check_deny(struct checker *c, struct setting setting, const char *data_root)
{
    struct variables variables = {c->in->caller, .data_root = data_root};
    struct glob_result found = {0};
    struct resolved at;
    struct error err;
    if (depends_on_the_run(&setting) || (!data_root && strcasestr(setting.raw, "data_root}")) ||
        setting_resolve(c->pool, &setting, &variables, &err) < 0 || setting.optional ||
        (setting.pattern && glob_expand(c->pool, setting.pattern, &found, &err) < 0))
        return;
    if (!found.matches.count && path_resolve(c->pool, setting.text, &at, &err) == 0 &&
        at.presence == PATH_MISSING)
        warn(c, &setting,
             pool_printf(c->pool,
                         "%s = %s names nothing here, and is skipped; check the "
                         "spelling, or write -PATH if that is expected",
                         key_table[setting.key].name, setting.text));
}

static void check_lock(struct checker *c, const struct policy_file *file, bool has_data_root)
{
    const struct setting *lock = policy_file_lock(file);
    if (!lock)
        return;
    if (file->layer != LAYER_ADMIN)
        warn(c, lock, "locked counts only in the admin's folder; move this file there");
    for (enum key key = KEY_MATCH_REPO; key <= KEY_MATCH_COMMAND; key++)
        if (first_of(file, key, NULL))
            warn(c, first_of(file, key, NULL),
                 pool_printf(c->pool,
                             "the caller can dodge this lock by choosing another %s; match "
                             "on user, or on nothing",
                             key_table[key].name));
    if (!has_data_root)
        warn(c, lock,
             "the caller can dodge this lock by moving the data root, which it leaves "
             "unset; set data-root in [paths]");
}

/* A credential may be spread over files, so one file's gaps are only likely mistakes. */
static void check_credential(struct checker *c, const struct policy_file *file,
                             const struct setting *url)
{
    const char *name = url->group;
    if ((!first_of(file, KEY_FROM_ENV, name) && !first_of(file, KEY_FROM_FILE, name)) ||
        !first_of(file, KEY_HEADER, name) || !first_of(file, KEY_BASE_URL_ENV, name))
        warn(c, url,
             "a credential also needs from-env or from-file, header and base-url-env; add "
             "them, unless another policy has them");
}

static const char *data_root_of(struct checker *c, const struct policy_file *file)
{
    const struct setting *named = first_of(file, KEY_DATA_ROOT, NULL);
    struct setting root = named ? *named : (struct setting){0};
    struct error err;
    return named && !depends_on_the_run(named) &&
                   setting_resolve(c->pool, &root, &(struct variables){c->in->caller}, &err) == 0
               ? root.text
               : NULL;
}

static void warn_of_mistakes(struct checker *c, const struct policy_files *files)
{
    const char *shared_root = NULL;
    bool admin_sets_root = false;
    vec_each (file, &files->list) {
        bool always = !first_of(file, KEY_MATCH_REPO, NULL) &&
                      !first_of(file, KEY_MATCH_AGENT, NULL) &&
                      !first_of(file, KEY_MATCH_COMMAND, NULL);
        if (always && first_of(file, KEY_DATA_ROOT, NULL)) {
            shared_root = data_root_of(c, file);
            admin_sets_root |= file->layer == LAYER_ADMIN;
        }
    }
    vec_each (file, &files->list) {
        const char *own_root = data_root_of(c, file);
        check_lock(c, file, admin_sets_root || first_of(file, KEY_DATA_ROOT, NULL));
        vec_each (setting, &file->settings) {
            if (file->layer == LAYER_BUILT_IN)
                break;
            if (setting->key == KEY_DENY || setting->key == KEY_PROTECT)
                check_deny(c, *setting, own_root ? own_root : shared_root);
            if (setting->key == KEY_URL)
                check_credential(c, file, setting);
        }
    }
    vec_each (stray, &files->strays)
        report(c, "warning",
               pool_printf(c->pool,
                           "%s: the name does not end in .ini, so the file is "
                           "not read; rename or remove it",
                           *stray));
}

/* Named files are checked alone, as if they were in the admin's folder. */
static struct policy_files read_named(struct checker *c)
{
    struct policy_files files = {0};
    vec_each (path, &c->in->operands) {
        vec_push(c->pool, &files.list, policy_read(c->pool, c->in->caller, *path, LAYER_ADMIN));
        vec_each (error, &vec_last(&files.list)->errors)
            vec_push(c->pool, &files.errors, *error);
    }
    return files;
}

int verb_check(const struct invocation *in, struct error *err)
{
    struct checker c = {in, in->pool};
    struct policy_files files = in->operands.count
                                    ? read_named(&c)
                                    : policy_load(in->pool, in->caller, &in->request.sources);
    vec_each (error, &files.errors)
        report(&c, "error", *error);
    warn_of_mistakes(&c, &files);
    vec_each (file, &files.list)
        if (file->layer != LAYER_FLAG)
            report_step("checked %s", file->path);

    /* What only shows when the layers meet, such as a line that a lock forbids. */
    struct site site;
    if (!c.errors && !in->operands.count &&
        site_locate(in->pool, in->caller, &in->request, &site, err) == 0) {
        site.policy.variables.cache = cache_path(in->pool, &site.cache);
        if (site.policy.lock && policy_resolve(in->pool, &site.policy, STAGE_RULES, err) < 0)
            report(&c, "error", err->text);
    } else if (!c.errors && !in->operands.count) {
        report(&c, "warning", err->text);
    }
    return c.errors ? EXIT_REFUSED : 0;
}
