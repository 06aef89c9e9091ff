/* Starting and ending children. */
#include "base/child.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"

pid_t child_fork(void)
{
    pid_t launcher = getpid(), pid = fork();
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) < 0 || getppid() != launcher))
        _exit(EXIT_REFUSED);
    if (pid >= 0)
        (void)setpgid(pid, pid); /* on both sides, so that neither can be late */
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
