/* The helper opens no file and starts no program, so values are fetched here and sent to it. */
#include "keys/fetch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/text.h"
#include "keys/logins.h"

enum {
    PATIENCE_SECONDS = 15
};

/* Reads a pipe to its end; or with a pidfd in `writer`, until that process has ended, since a
 * daemon that it starts may keep the pipe. It stops early once there is too much. */
static int collect(struct pool *pool, int pipe, int writer, buffer *out)
{
    const long long deadline = now_ms() + PATIENCE_SECONDS * 1000LL;
    struct pollfd waits[] = {{pipe, POLLIN}, {writer, POLLIN}};
    while (waits[0].fd >= 0 || writer >= 0) {
        char chunk[4096];
        long long left = deadline - now_ms();
        errno = out->count > KEY_VALUE_LIMIT + 2 ? EFBIG : ETIMEDOUT;
        if (errno == EFBIG || left <= 0 || poll(waits, LENGTH(waits), (int)left) <= 0)
            return -1;
        /* All that an ended writer wrote is in the pipe, but it may have come after poll looked. */
        if (!waits[0].revents && poll(waits, 1, 0) == 0)
            break;
        ssize_t got = read(pipe, chunk, sizeof(chunk));
        if (got > 0)
            buffer_add(pool, out, chunk, (size_t)got);
        else if (got == 0)
            waits[0].fd = -1;
        else if (errno != EAGAIN)
            return -1;
    }
    return 0;
}

static const char *fail_collecting(const char *source, struct error *err)
{
    if (errno == ETIMEDOUT)
        error_set(err, "%s did not finish within %d seconds; it cannot ask for input here", source,
                  PATIENCE_SECONDS);
    else if (errno == EFBIG)
        error_set(err, "%s gave more than the 8 KiB that a credential may have", source);
    else
        error_set(err, "cannot read from %s: %m", source);
    return NULL;
}

static const char *read_pipe(struct pool *pool, const struct credential *c, struct error *err)
{
    AUTO_FD int fd = credential_open(c, err);
    buffer bytes = {0};
    if (fd < 0)
        return NULL;
    if (collect(pool, fd, -1, &bytes) < 0)
        return fail_collecting(c->path, err);
    return credential_value(pool, &bytes, c->path, err);
}

static volatile pid_t command_group;

/* PR_SET_PDEATHSIG would end only the command, so this handler kills its whole process group. */
static void end_command(int signal)
{
    if (command_group > 0)
        (void)kill(-command_group, SIGKILL);
    _exit(EXIT_REFUSED);
}

/* The command's error text is dropped, because it could quote the value. */
static const char *run_command(struct pool *pool, const struct host_facts *facts,
                               const struct credential *c, struct error *err)
{
    const char *path = credential_find_program(pool, facts, &c->command, err);
    int ends[2], status = 0;
    buffer bytes = {0};
    sigset_t none;
    if (!path)
        return NULL;
    sigemptyset(&none);
    if (signal(SIGTERM, end_command) == SIG_ERR || sigprocmask(SIG_SETMASK, &none, NULL) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0) < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return fail_collecting(path, err);
    pid_t pid = command_group = child_start(&(struct program){
        path, c->command.items, trusted_environment(pool, facts).items, .out = ends[1]});
    int writer = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    fd_close(&ends[1]);
    if (writer < 0 || collect(pool, ends[0], writer, &bytes) < 0 || waitpid(pid, &status, 0) < 0) {
        fail_collecting(path, err);
        if (pid > 0)
            (void)kill(-pid, SIGKILL);
        return NULL;
    }
    command_group = 0;
    if (status == 0)
        return credential_value(pool, &bytes, pool_printf(pool, "the output of %s", path), err);
    error_set(err, "%s failed with %s %d; run it yourself to see why", path,
              WIFSIGNALED(status) ? "signal" : "status",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    return NULL;
}

/* A refresh token works once, so a renewal goes on to its end, whatever becomes of the run. */
static const char *renew_detached(struct pool *pool, const struct plan *plan,
                                  const struct credential *c, const char *current,
                                  struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    (void)sigprocmask(SIG_SETMASK, &all, NULL);
    (void)prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0);
    AUTO_FD int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        (void)dup2(null, fd);
    return login_renew(pool, plan, c, current, err);
}

int fetch_start(struct pool *pool, const struct plan *plan, const struct credential *c,
                const char *current, struct fetch *out, struct error *err)
{
    AUTO_FD int answer = memory_file("", 0);
    pid_t pid = answer < 0 ? -1 : child_fork();
    if (pid < 0)
        return fail(err, "cannot start a process: %m");
    if (pid > 0) {
        *out = (struct fetch){pid, fd_take(&answer)};
        return 0;
    }
    if (c->source != SOURCE_PIPE) /* A pipe may be one of the caller's descriptors. */
        (void)fd_close_others(&answer, 1);
    const char *value = c->source == SOURCE_PIPE      ? read_pipe(pool, c, err)
                        : c->source == SOURCE_COMMAND ? run_command(pool, plan->facts, c, err)
                                                      : renew_detached(pool, plan, c, current, err);
    const char *text = value ? value : err->text;
    _exit(fd_write_all(answer, text, strlen(text)) < 0 || !value);
}

bool fetch_is_done(const struct fetch *fetch)
{
    siginfo_t state = {0};
    return waitid(P_PID, (id_t)fetch->pid, &state, WEXITED | WNOHANG | WNOWAIT) < 0 || state.si_pid;
}

const char *fetch_finish(struct pool *pool, struct fetch *fetch, struct error *err)
{
    AUTO_FD int answer = fetch->answer;
    int status = child_wait(fetch->pid);
    buffer text = {0};
    fetch->pid = 0;
    if (lseek(answer, 0, SEEK_SET) == 0 &&
        fd_read_all(pool, answer, sizeof(err->text), &text) == 0 && status == 0)
        return buffer_text(&text);
    error_set(err, "%s",
              text.count && status == 1 ? text.items : "the process that gets it has died");
    return NULL;
}
