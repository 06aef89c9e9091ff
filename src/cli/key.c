/* The verbs crewrt login, and crewrt key set, list and remove. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "keys/logins.h"
#include "keys/stored_keys.h"
#include "net/protocol.h"
#include "policy/values.h"

/* No message repeats an operand, which may be the key itself. */
static const char *name_given(const struct invocation *in, const char *action, struct error *err)
{
    if (in->operands.count == 1 && name_is_valid(in->operands.items[0]))
        return in->operands.items[0];
    error_set(err,
              "write crewrt key %s NAME, with the name of a [credential NAME] and nothing after "
              "it; a value comes only from standard input",
              action);
    return NULL;
}

/* Reads a line without echo. Most signals are blocked until the terminal echoes again. */
static int prompt_for(struct pool *pool, const char *name, buffer *out)
{
    struct termios before, quiet;
    sigset_t held, saved;
    char byte = 0;
    ssize_t got;
    if (tcgetattr(STDIN_FILENO, &before) < 0)
        return -1;
    sigfillset(&held);
    sigdelset(&held, SIGHUP);
    sigdelset(&held, SIGTERM);
    sigdelset(&held, SIGTTOU);
    (void)sigprocmask(SIG_BLOCK, &held, &saved);
    quiet = before;
    quiet.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
    quiet.c_cc[VEOL] = before.c_cc[VINTR]; /* so that the interrupt key ends the read */
    got = tcsetattr(STDIN_FILENO, TCSANOW, &quiet);
    (void)fprintf(stderr, "Key for %s: ", name);
    while (got >= 0 && (got = read(STDIN_FILENO, &byte, 1)) > 0 && byte != '\n' &&
           byte != (char)before.c_cc[VINTR])
        buffer_add(pool, out, &byte, 1);
    (void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
    (void)fputc('\n', stderr);
    (void)sigprocmask(SIG_SETMASK, &saved, NULL);
    /* The terminal driver silently cuts a line at 4,095 bytes. */
    errno = got < 0 ? errno : out->count >= 4095 ? EMSGSIZE : ECANCELED;
    return got < 0 || out->count >= 4095 || (got > 0 && byte != '\n') ? -1 : 0;
}

static void warn_if_unused(const struct invocation *in, const char *name)
{
    struct policy_files files = policy_load(in->pool, in->caller, &in->request.sources);
    strings names = {0};
    vec_each (file, &files.list)
        vec_each (setting, &file->settings)
            if (setting->key == KEY_URL)
                vec_push(in->pool, &names, setting->group);
    const char *nearest = text_nearest(name, &names);
    if (!strings_contain(&names, name))
        report_warning("no policy has a [credential %s] yet, so no run uses this key; %s", name,
                       nearest ? pool_printf(in->pool, "did you mean %s?", nearest)
                               : "see crewrt-keys(7)");
}

static int print_done(const struct invocation *in, const char *done, const char *kind,
                      const char *name, struct error *err)
{
    if (in->json)
        return print_json(json_pack("{ss sb}", "name", name, done, true), err);
    report_note("%s the %s %s", done, kind, name);
    return 0;
}

int verb_login(const struct invocation *in, struct error *err)
{
    if (!in->operands.count || !name_is_valid(in->operands.items[0]))
        return fail(err, "write crewrt login AGENT, as in crewrt login claude");
    const char *agent = in->operands.items[0];
    strings arguments = {in->operands.items + 1, in->operands.count - 1};
    if (log_in(in->pool, in->facts, agent, &arguments, in->json ? STDERR_FILENO : STDOUT_FILENO,
               err) < 0)
        return -1;
    return print_done(in, "stored", "login", agent, err);
}

int verb_key_set(const struct invocation *in, struct error *err)
{
    AUTO_FOLDER struct folder keys = NO_FOLDER;
    const char *name = name_given(in, "set", err);
    buffer bytes = {0};
    if (!name)
        return -1;
    if ((isatty(STDIN_FILENO)
             ? prompt_for(in->pool, name, &bytes)
             : fd_read_all(in->pool, STDIN_FILENO, KEY_VALUE_LIMIT + 8, &bytes)) < 0)
        return fail(err, "cannot read the key: %m; send " KEY_VALUE_FORM ", to standard input");
    const char *value = key_value_from(in->pool, buffer_text(&bytes), bytes.count);
    if (!value || !*value)
        return fail(err, "nothing was stored; standard input must hold " KEY_VALUE_FORM);
    if (stored_keys_open(in->pool, in->caller, true, &keys, err) < 0 ||
        stored_write(in->pool, &keys, name, value, strlen(value), err) < 0)
        return -1;
    warn_if_unused(in, name);
    return print_done(in, "stored", "key", name, err);
}

int verb_key_remove(const struct invocation *in, struct error *err)
{
    AUTO_FOLDER struct folder keys = NO_FOLDER;
    const char *name = name_given(in, "remove", err);
    if (!name ||
        (stored_keys_open(in->pool, in->caller, false, &keys, err) < 0 && err->code != ENOENT))
        return -1;
    const char *login = pool_printf(in->pool, "%s" LOGIN_SUFFIX, name);
    bool has_key = faccessat(keys.fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    bool has_login = faccessat(keys.fd, login, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
    if (!has_key && !has_login)
        return fail(err, "no key is stored as %s; see crewrt key list", name);
    /* A renewal that is under way would bring the login back. */
    AUTO_FD int lock = has_login ? logins_lock(&keys, err) : -1;
    if (has_login && lock < 0)
        return -1;
    if ((has_key && unlinkat(keys.fd, name, 0) < 0) ||
        (has_login && unlinkat(keys.fd, login, 0) < 0))
        return fail(err, "cannot remove %s/%s: %m", keys.path, name);
    return print_done(in, "removed",
                      !has_login ? "key"
                      : has_key  ? "key and the login"
                                 : "login",
                      name, err);
}

int verb_key_list(const struct invocation *in, struct error *err)
{
    AUTO_FOLDER struct folder keys = NO_FOLDER;
    strings names = {0};
    if (stored_keys_open(in->pool, in->caller, false, &keys, err) < 0 && err->code != ENOENT)
        return -1;
    if (keys.fd >= 0 && dir_list(in->pool, keys.fd, ".", &names) < 0)
        return fail(err, "cannot list %s: %m", keys.path);
    json_auto_t *list = allocated(json_array());
    vec_each (file, &names) {
        struct stat st;
        const char *name = pool_strndup(in->pool, *file, strcspn(*file, "+"));
        bool is_login = same(*file + strlen(name), LOGIN_SUFFIX);
        if (!name_is_valid(is_login ? name : *file) ||
            fstatat(keys.fd, *file, &st, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        const char *when = pool_printf(in->pool, "%s%s", format_time(in->pool, st.st_mtime),
                                       is_login && !in->json ? "  (login)" : "");
        add_row(list, "{ss ss ss}", "name", name, "stored", when, "kind",
                is_login ? "login" : "key");
    }
    return print_rows(in, list, WORDS("name", "stored"), err);
}
