/* Starting and ending children. */
#include "base/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/fd.h"

pid_t child_fork(void)
{
    pid_t launcher = getpid(), pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher))
        _exit(EXIT_REFUSED);
    if (pid >= 0)
        (void)setpgid(pid, pid); /* in both processes, since either may run first */
    return pid;
}

void child_end(pid_t *pid)
{
    int saved = errno;
    if (*pid > 0) {
        (void)kill(*pid, SIGKILL);
        (void)waitpid(*pid, NULL, 0);
    }
    *pid = 0;
    errno = saved;
}

int child_wait(pid_t pid)
{
    int status;
    if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return -1;
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int child_call(int (*work)(const void *context), const void *context)
{
    pid_t pid = child_fork();
    if (pid == 0)
        _exit(work(context) < 0 ? errno : 0);
    int status = child_wait(pid);
    if (status > 0)
        errno = status > EXIT_SIGNALLED ? EINTR : status;
    return status ? -1 : 0;
}

const char *system_program(struct pool *pool, const char *name)
{
    static const char *const folders[] = {"/run/current-system/sw/bin", "/bin", "/usr/bin"};
    const char *path = NULL;
    array_each (folder, folders)
        if (access(path = pool_printf(pool, "%s/%s", *folder, name), X_OK) == 0)
            break;
    return path;
}

/* Each descriptor is duplicated first, since it may hold the number that another is to get. */
static int redirect_streams(const struct program *program)
{
    int streams[] = {program->in, program->out, program->errors};
    array_each (fd, streams)
        *fd = *fd ? fcntl(*fd, F_DUPFD_CLOEXEC, 3) : open("/dev/null", O_RDWR | O_CLOEXEC);
    array_each (fd, streams)
        if (dup2(*fd, (int)(fd - streams)) < 0)
            return -1;
    return fd_close_others(NULL, 0);
}

pid_t child_start(const struct program *program)
{
    static const char *const nothing[] = {NULL};
    pid_t pid = child_fork();
    sigset_t none;
    if (pid != 0)
        return pid;
    sigemptyset(&none);
    if (redirect_streams(program) < 0)
        _exit(EXIT_NOT_RUNNABLE);
    if (chdir(program->folder ? program->folder : "/") == 0 &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0 &&
        (!program->confine || program->confine(program->context) == 0))
        (program->path ? execve : execvpe)(
            program->path ? program->path : program->words[0], (char *const *)program->words,
            (char *const *)(program->environment ? program->environment : nothing));
    int code = errno;
    (void)dprintf(STDERR_FILENO, "cannot start %s: %m", program->words[0]);
    _exit(code == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE);
}

int child_collect(struct pool *pool, struct program program, size_t limit, buffer *said)
{
    AUTO_FD int out = memory_file("", 0);
    program.out = out;
    program.errors = program.errors < 0 ? out : program.errors;
    int status = out < 0 ? -1 : child_wait(child_start(&program));
    return status < 0 || lseek(out, 0, SEEK_SET) < 0 || fd_read_all(pool, out, limit, said) < 0
               ? -1
               : status;
}
