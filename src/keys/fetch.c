/* The helper opens no file and starts no program, so values are fetched here and sent to it. */
#include "keys/fetch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/fd.h"
#include "base/report.h"
#include "base/text.h"
#include "net/protocol.h"

enum {
    PATIENCE_SECONDS = 15,
    RETRY_SECONDS = 30,
    FILE_CHECK_NANOSECONDS = 200 * 1000 * 1000,
    FILE_FAILURES_BEFORE_WARNING = 5, /* a file is empty or gone for a moment while it is saved */
};

/* Reads a pipe to its end; or with a pidfd in `writer`, until that process has ended, since a
 * daemon that it starts may keep the pipe. It stops early once there is too much. */
static int collect(struct pool *pool, int pipe, int writer, buffer *out)
{
    AUTO_FD int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    const struct itimerspec limit = {.it_value.tv_sec = PATIENCE_SECONDS};
    struct pollfd waits[] = {{timer, POLLIN}, {pipe, POLLIN}, {writer, POLLIN}};
    if (timer < 0 || timerfd_settime(timer, 0, &limit, NULL) < 0)
        return -1;
    while (waits[1].fd >= 0 || writer >= 0) {
        char chunk[4096];
        if (TEMP_FAILURE_RETRY(poll(waits, LENGTH(waits), -1)) < 0)
            return -1;
        if (waits[0].revents || out->count > KEY_VALUE_LIMIT + 2) {
            errno = waits[0].revents ? ETIMEDOUT : EFBIG;
            return -1;
        }
        /* All that an ended writer wrote is in the pipe, but it may have come after poll looked. */
        if (!waits[1].revents && poll(&waits[1], 1, 0) == 0)
            break;
        ssize_t got = read(pipe, chunk, sizeof(chunk));
        if (got > 0)
            buffer_add(pool, out, chunk, (size_t)got);
        else if (got == 0)
            waits[1].fd = -1;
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

/* What it starts in turn must not be found in a workspace either. */
static strings environment_for(struct pool *pool, const struct host_facts *facts)
{
    strings folders = trusted_path(pool, facts), environment = {0};
    vec_each (entry, &facts->caller->environment)
        if (!after_prefix(*entry, "PATH=") && !after_prefix(*entry, "PWD="))
            vec_push(pool, &environment, *entry);
    vec_push(pool, &environment, pool_printf(pool, "PATH=%s", text_join(pool, &folders, ":")));
    return environment;
}

/* Its error text is dropped, because it could quote the value. */
static _Noreturn void become_command(const char *program, const strings *command,
                                     const strings *environment, int output)
{
    sigset_t none;
    sigemptyset(&none);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (dup2(null, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0 && fd_close_others(NULL, 0) == 0 && chdir("/") == 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(program, (char *const *)command->items, (char *const *)environment->items);
    _exit(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

/* If this process is killed, the kernel ends the command, but not what the command has started. */
static pid_t guard_group(pid_t group)
{
    pid_t pid = child_fork();
    if (pid != 0)
        return pid;
    sigset_t term;
    sigemptyset(&term);
    sigaddset(&term, SIGTERM);
    if (fd_close_others(NULL, 0) == 0 && sigprocmask(SIG_BLOCK, &term, NULL) == 0 &&
        prctl(PR_SET_PDEATHSIG, SIGTERM, 0, 0, 0) == 0 && sigwait(&term, &(int){0}) == 0)
        (void)kill(-group, SIGKILL);
    _exit(0);
}

static const char *run_command(struct pool *pool, const struct host_facts *facts,
                               const struct credential *c, struct error *err)
{
    const char *program = credential_find_program(pool, facts, &c->command, err);
    const strings environment = environment_for(pool, facts);
    int ends[2], status = 0;
    buffer bytes = {0};
    if (!program)
        return NULL;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_collecting(program, err);
    AUTO_FD int ours = ends[0], theirs = ends[1];
    pid_t pid = child_fork();
    if (pid == 0)
        become_command(program, &c->command, &environment, theirs);
    AUTO_FD int writer = pid < 0 ? -1 : (int)syscall(SYS_pidfd_open, pid, 0);
    fd_close(&theirs);
    __attribute__((cleanup(child_end))) pid_t guard = writer < 0 ? -1 : guard_group(pid);
    if (guard < 0 || collect(pool, ours, writer, &bytes) < 0 || waitpid(pid, &status, 0) < 0) {
        fail_collecting(program, err);
        if (pid > 0)
            (void)kill(-pid, SIGKILL);
        child_end(&pid);
        return NULL;
    }
    if (status == 0)
        return credential_value(pool, &bytes, pool_printf(pool, "the output of %s", program), err);
    error_set(err, "%s failed with %s %d; run it yourself to see why", program,
              WIFSIGNALED(status) ? "signal" : "status",
              WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    return NULL;
}

const char *key_fetch(struct pool *pool, const struct host_facts *facts, const struct credential *c,
                      struct error *err)
{
    const char *value = c->source == SOURCE_COMMAND ? run_command(pool, facts, c, err)
                        : c->source == SOURCE_PIPE  ? read_pipe(pool, c, err)
                                                    : credential_read_file(pool, c, err);
    if (!value)
        error_prefix(err, "%s: [credential %s]: ", origin_text(pool, &c->source_origin), c->name);
    return value;
}

static bool is_in_file(const struct credential *c)
{
    return c->source == SOURCE_FILE || c->source == SOURCE_STORED;
}

/* A token ages while the machine sleeps, so that time counts. */
static void wait_for_next(const struct credential *c, bool failed)
{
    uint64_t seconds = MIN(c->refresh, failed ? RETRY_SECONDS : INT32_MAX);
    struct timespec pause = {.tv_sec = (time_t)MAX(seconds, 1)};
    if (is_in_file(c))
        pause = (struct timespec){.tv_nsec = FILE_CHECK_NANOSECONDS};
    (void)clock_nanosleep(CLOCK_BOOTTIME, 0, &pause, NULL);
}

static _Noreturn void follow(const struct host_facts *facts, const struct credential *c,
                             const char *first, int renewals)
{
    struct key_renewal last = {0};
    (void)snprintf(last.name, sizeof(last.name), "%s", c->name);
    (void)snprintf(last.value, sizeof(last.value), "%s", first);
    for (size_t failures = 0;;) {
        AUTO_POOL struct pool pool = {0};
        struct error err;
        wait_for_next(c, failures);
        const char *value = key_fetch(&pool, facts, c, &err);
        failures = value ? 0 : failures + 1;
        if (failures == (is_in_file(c) ? FILE_FAILURES_BEFORE_WARNING : 1))
            report_warning("%s; its last value stays in use", err.text);
        if (!value || same(value, last.value))
            continue;
        (void)snprintf(last.value, sizeof(last.value), "%s", value);
        if (fd_send(renewals, &last, sizeof(last), -1) < 0)
            _exit(0);
    }
}

pid_t key_follow(const struct host_facts *facts, const struct credential *c, const char *value,
                 int renewals)
{
    if (c->source == SOURCE_VARIABLE || (!is_in_file(c) && c->refresh == NO_LIMIT))
        return 0;
    pid_t pid = child_fork();
    if (pid != 0)
        return pid;
    int kept[] = {renewals, report_status_fd()};
    /* It warns from outside the terminal's foreground, where a write could stop it. */
    if (signal(SIGTTOU, SIG_IGN) != SIG_ERR && fd_close_others(kept, kept[1] < 0 ? 1 : 2) == 0)
        follow(facts, c, value, renewals);
    _exit(EXIT_REFUSED);
}
