/* Runs an agent's own login. That happens outside, where the browser is, so no sandbox ever holds
 * the tokens. The agent gets a new, empty folder, and so never meets the user's own login. */
#include "keys/logins.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "keys/stored_keys.h"
#include "keys/values.h"

enum {
    FILE_LIMIT = 1 << 20,
    SCRIPT_LIMIT = 1 << 16,
};

struct login_attempt {
    struct pool *pool;
    struct host_facts *facts;
    const char *agent;
    const char *values[KEY_COUNT]; /* the values of the agent's [login] section */
    strings keep;
    struct folder keys;
    const char *folder;
};

static int read_section(struct login_attempt *a, struct error *err)
{
    strings agents = {0};
    vec_each (file, &a->facts->policy.files.list)
        vec_each (setting, &file->settings) {
            if (file->replaced || !same(key_table[setting->key].section, "login"))
                continue;
            if (!strings_contain(&agents, setting->group))
                vec_push(a->pool, &agents, setting->group);
            if (same(setting->group, a->agent) && setting->key == KEY_LOGIN_KEEP)
                vec_push(a->pool, &a->keep, setting->raw);
            else if (same(setting->group, a->agent))
                a->values[setting->key] = setting->raw;
        }
    if (!strings_contain(&agents, a->agent))
        return fail(err, "no policy has a [login %s]; choose from %s, or use crewrt key set",
                    a->agent, text_join(a->pool, &agents, ", "));
    for (enum key key = KEY_LOGIN_COMMAND; key <= KEY_LOGIN_CLIENT_ID; key++)
        if (!a->values[key] && key != KEY_LOGIN_EXPIRES && key != KEY_LOGIN_KEEP)
            return fail(err, "[login %s] has no %s; add it", a->agent, key_table[key].name);
    return 0;
}

/* Through a shim or the user's own wrapper, the login would take place in a sandbox. */
static bool leads_to_crewrt(struct pool *pool, const char *path)
{
    const char *text = read_file(pool, AT_FDCWD, path, SCRIPT_LIMIT);
    return same(path_name(path_real(pool, path)), "crewrt") ||
           (text && after_prefix(text, "#!") && strstr(text, "crewrt"));
}

/* A copy of the caller whose variables name the new folder, and whose PATH has no wrapper. */
static const struct caller *caller_for(const struct login_attempt *a, const char *program)
{
    struct caller *caller = pool_alloc(a->pool, sizeof(*caller));
    const char *folder_is = pool_printf(a->pool, "%s=", a->values[KEY_LOGIN_FOLDER_ENV]);
    strings folders = caller_search_path(a->pool, a->facts->caller), direct = {0}, variables = {0};
    vec_each (folder, &folders)
        if (!leads_to_crewrt(a->pool, path_join(a->pool, *folder, program)))
            vec_push(a->pool, &direct, *folder);
    vec_each (entry, &a->facts->caller->environment)
        if (!after_prefix(*entry, "PATH=") && !after_prefix(*entry, folder_is))
            vec_push(a->pool, &variables, *entry);
    vec_push(a->pool, &variables,
             pool_printf(a->pool, "PATH=%s", text_join(a->pool, &direct, ":")));
    vec_push(a->pool, &variables, pool_printf(a->pool, "%s%s", folder_is, a->folder));
    *caller = *a->facts->caller;
    caller->environment = variables;
    return caller;
}

/* The agent shares the terminal. SIGINT is blocked here, so that its folder is still removed. */
static int run_agent(struct login_attempt *a, const strings *arguments, int output,
                     struct error *err)
{
    strings command;
    sigset_t held, saved;
    if (command_split(a->pool, a->values[KEY_LOGIN_COMMAND], a->facts->caller->home, &command,
                      err) < 0)
        return -1;
    a->facts->caller = caller_for(a, path_name(command.items[0]));
    a->facts->workspace.path = a->folder; /* The current folder is no run's workspace here. */
    const char *program = credential_find_program(a->pool, a->facts, &command, err);
    if (!program)
        return -1;
    vec_each (word, arguments)
        vec_push(a->pool, &command, *word);
    strings environment = trusted_environment(a->pool, a->facts);
    sigemptyset(&held);
    sigaddset(&held, SIGINT);
    (void)sigprocmask(SIG_BLOCK, &held, &saved);
    pid_t pid = fork();
    if (pid == 0) {
        if (sigprocmask(SIG_SETMASK, &saved, NULL) == 0 && chdir(a->folder) == 0 &&
            dup2(output, STDOUT_FILENO) >= 0)
            execve(program, (char *const *)command.items, (char *const *)environment.items);
        _exit(EXIT_NOT_RUNNABLE);
    }
    int status = child_wait(pid);
    return status ? fail(err, "%s ended with status %d", program, status) : 0;
}

static json_t *member_of(struct pool *pool, json_t *value, const char *dotted)
{
    strings names = text_split(pool, dotted ? dotted : "", '.');
    vec_each (name, &names)
        value = json_object_get(value, *name);
    return names.count ? value : NULL;
}

/* A JSON Web Token stays readable, but without its signature no server takes it. */
static json_t *harmless_copy(json_t *value)
{
    const char *text = json_string_value(value);
    const char *dot = text && after_prefix(text, "eyJ") ? strrchr(text, '.') : NULL;
    return dot ? json_sprintf("%.*s.crewrt-placeholder", (int)(dot - text), text)
               : json_incref(value);
}

static const char *shown_members(const struct login_attempt *a, json_t *file)
{
    json_t *shown = allocated(json_object());
    vec_each (dotted, &a->keep) {
        json_t *value = member_of(a->pool, file, *dotted);
        strings names = text_split(a->pool, *dotted, '.');
        if (!value)
            continue;
        for (value = harmless_copy(value); names.count; names.count--)
            value = json_pack("{so}", *vec_last(&names), value);
        json_object_update_recursive(shown, value);
        json_decref(value);
    }
    return json_line(a->pool, shown, JSON_COMPACT);
}

static int take_tokens(const struct login_attempt *a, struct error *err)
{
    const char *const *values = a->values;
    const char *text = read_file(a->pool, AT_FDCWD,
                                 path_join(a->pool, a->folder, values[KEY_LOGIN_FILE]), FILE_LIMIT);
    json_auto_t *file = json_loads(text ? text : "", 0, NULL);
    struct login login = {
        json_string_value(member_of(a->pool, file, values[KEY_LOGIN_ACCESS])),
        json_string_value(member_of(a->pool, file, values[KEY_LOGIN_REFRESH])),
        .expires =
            (time_t)(json_number_value(member_of(a->pool, file, values[KEY_LOGIN_EXPIRES])) / 1000),
        .token_url = values[KEY_LOGIN_TOKEN_URL],
        .client_id = values[KEY_LOGIN_CLIENT_ID],
        .shown = shown_members(a, file),
    };
    if (!login.access || !login.refresh)
        return fail(err, "%s left no tokens in its %s (for an API key, use crewrt key set)",
                    a->agent, values[KEY_LOGIN_FILE]);
    if (strstr(login.shown, login.access) || strstr(login.shown, login.refresh))
        return fail(err, "a keep in [login %s] would show a token; remove it", a->agent);
    AUTO_FD int lock = logins_lock(&a->keys, err);
    return lock < 0 ? -1 : login_write(a->pool, &a->keys, a->agent, login, err);
}

int log_in(struct pool *pool, struct host_facts *facts, const char *agent, const strings *arguments,
           int output, struct error *err)
{
    struct login_attempt a = {pool, facts, agent};
    AUTO_FOLDER struct folder keys = NO_FOLDER, folder = NO_FOLDER;
    const char *name = pool_printf(pool, "+new-%s", agent);
    if (read_section(&a, err) < 0 || stored_keys_open(pool, facts->caller, true, &keys, err) < 0)
        return -1;
    /* A login that was killed may have left its folder. */
    (void)tree_discard(keys.fd, name);
    if (folder_enter(pool, &keys, name, true, &folder, err) < 0)
        return -1;
    a.keys = keys;
    a.folder = folder.path;
    int result = run_agent(&a, arguments, output, err) < 0 ? -1 : take_tokens(&a, err);
    (void)tree_discard(keys.fd, name);
    return result < 0 ? fail_within(err, "no login was stored: ") : 0;
}
