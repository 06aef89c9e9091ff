/* Starting, confining and waiting for a worker. */
#include "draft/worker.h"

#include <cap-ng.h>
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/report.h"

struct answer {
    int result;
    struct error err;
};

void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    return allocated(memory == MAP_FAILED ? NULL : memory);
}

static int write_text(const char *path, const char *text)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd < 0 ? -1 : fd_write_all(fd, text, strlen(text));
}

/* In a user namespace, a capability counts only for files whose owner is mapped there. */
static int gain_dac_override(void)
{
    AUTO_POOL struct pool pool = {0};
    const char *user = pool_printf(&pool, "%u %u 1", geteuid(), geteuid());
    const char *group = pool_printf(&pool, "%u %u 1", getegid(), getegid());
    if (unshare(CLONE_NEWUSER) < 0 || write_text("/proc/self/setgroups", "deny") < 0 ||
        write_text("/proc/self/uid_map", user) < 0 || write_text("/proc/self/gid_map", group) < 0)
        return -1;
    capng_clear(CAPNG_SELECT_CAPS);
    if (capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_DAC_OVERRIDE) < 0)
        return -1;
    return capng_apply(CAPNG_SELECT_CAPS);
}

static int confine_worker(const struct job *job)
{
    struct pool *pool = job->git->pool;
    const struct draft *draft = job->git->draft;
    const struct reach filling[] = {{draft->workspace, REACH_LINK_FROM},
                                    {draft->git, REACH_LINK_FROM},
                                    {draft_part(pool, draft, DRAFT_OBJECTS), REACH_LINK_INTO},
                                    {draft_part(pool, draft, DRAFT_TREE), REACH_WRITE},
                                    {draft_part(pool, draft, DRAFT_GIT), REACH_WRITE},
                                    {draft_part(pool, draft, DRAFT_BASE), REACH_WRITE}};
    reaches list = git_reach(job->git, true, true);
    array_each (folder, job->writes)
        vec_push(pool, &list, (struct reach){*folder, REACH_WRITE});
    for (size_t i = 0; job->fills_draft && i < LENGTH(filling); i++)
        vec_push(pool, &list, filling[i]);
    return jail_enter(list.items, list.count, JAIL_RENAMES);
}

static int work(const struct job *job, struct error *err)
{
    /* A file size limit must give an error, and the worker must print from the background. */
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGTTOU, SIG_IGN);
    (void)signal(SIGCHLD, SIG_DFL);
    fd_raise_limit();
    if (gain_dac_override() < 0)
        return fail(err, "cannot make a user namespace: %m; see crewrt doctor");
    if (confine_worker(job) < 0)
        return fail(err, "cannot set up Landlock: %m");
    int result = job->work(job->context, err);
    report_progress(NULL, 0);
    if (result >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        return fail(err, "cannot write the output: %m");
    return result;
}

static sigset_t ending_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    sigset_t set;
    sigemptyset(&set);
    array_each (number, numbers) {
        struct sigaction action;
        if (sigaction(*number, NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, *number);
    }
    return set;
}

/* The pipe closes when the worker and all its children have gone. A signal is left pending. */
static int start_and_wait(const struct job *job, int signals, struct answer *answer)
{
    int ends[2], status = 0;
    if (signals < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_FD int gone = ends[0], alive = ends[1];
    pid_t pid = child_fork();
    if (pid < 0)
        return -1;
    if (pid == 0) {
        answer->result = work(job, &answer->err);
        _exit(0);
    }
    fd_close(&alive);
    struct pollfd ready[] = {{gone, POLLIN}, {signals, POLLIN}};
    if (TEMP_FAILURE_RETRY(poll(ready, LENGTH(ready), -1)) < 0 || ready[1].revents)
        (void)kill(-pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(poll(ready, 1, -1));
    (void)TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE)
        (void)raise(SIGPIPE);
    return 0;
}

int worker_run(const struct job *job, struct error *err)
{
    struct answer *answer = shared_memory(sizeof(*answer));
    sigset_t ending = ending_signals(), before;
    answer->result = fail(&answer->err, "the work on the draft was cut short; try again");
    (void)fflush(stdout);
    (void)sigprocmask(SIG_BLOCK, &ending, &before);
    AUTO_FD int signals = signalfd(-1, &ending, SFD_CLOEXEC);
    if (start_and_wait(job, signals, answer) < 0)
        error_set(&answer->err, "cannot start a process: %m");
    if (answer->result < 0)
        *err = answer->err;
    if (answer->result < 0 && job->undo)
        job->undo(job->context);
    (void)sigprocmask(SIG_SETMASK, &before, NULL);
    return answer->result;
}
