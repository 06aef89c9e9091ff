/* Queued output. Another writer can fill the pipe after the poll, so a timer ends each write. */
#include "base/outlet.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    WAITING_LIMIT = 16 << 20,
    PATIENCE_US = 20000,
};

void outlet_add(struct outlet *outlet, const char *text)
{
    if (outlet->waiting.count < WAITING_LIMIT)
        buffer_add(&outlet->pool, &outlet->waiting, text, strlen(text));
}

static void interrupt(int signal)
{
}

static ssize_t write_briefly(int fd, const char *bytes, size_t length)
{
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    (void)sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    (void)setitimer(ITIMER_REAL, &(struct itimerval){{0, PATIENCE_US}, {0, PATIENCE_US}}, NULL);
    (void)sigprocmask(SIG_UNBLOCK, &alarm, NULL);
    ssize_t written = write(fd, bytes, length);
    int saved = errno;
    (void)setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    (void)sigprocmask(SIG_BLOCK, &alarm, NULL);
    errno = saved;
    return written;
}

/* Each line gets a write of its own, so that the lines of several writers do not mix. */
bool outlet_flush(struct outlet *outlet, int fd)
{
    while (outlet->sent < outlet->waiting.count) {
        const char *line = outlet->waiting.items + outlet->sent;
        size_t length = strcspn(line, "\n");
        if (poll(&(struct pollfd){fd, POLLOUT}, 1, 0) == 0)
            return false;
        ssize_t written = write_briefly(fd, line, length + (line[length] != '\0'));
        if (written < 0 && (errno == EINTR || errno == EAGAIN))
            return false;
        outlet->sent = written < 0 ? outlet->waiting.count : outlet->sent + (size_t)written;
    }
    pool_release(&outlet->pool);
    *outlet = (struct outlet){0};
    return true;
}
