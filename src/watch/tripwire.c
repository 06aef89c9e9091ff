/* A thread blocks in a write to a full pipe, and the descriptor is then closed under it. That call
 * now holds the last reference to the writing end. A stop interrupts it, which closes the end. */
#include "watch/tripwire.h"

#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "base/fd.h"

enum {
    LARGEST_PAGE = 64 << 10, /* a pipe holds at least one page */
    STACK_SIZE = 256 << 10,
};

static void *overfill(void *end)
{
    static char bytes[LARGEST_PAGE + 1];
    (void)!write((int)(intptr_t)end, bytes, sizeof(bytes));
    return NULL;
}

int tripwire_lay(void)
{
    pthread_attr_t how;
    pthread_t thread;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    AUTO_FD int reading = ends[0], writing = ends[1];
    if (fcntl(writing, F_SETPIPE_SZ, 1) < 0 || pthread_attr_init(&how) != 0)
        return -1;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is the thread's one argument */
    void *argument = (void *)(intptr_t)writing;
    bool runs = pthread_attr_setdetachstate(&how, PTHREAD_CREATE_DETACHED) == 0 &&
                pthread_attr_setstacksize(&how, STACK_SIZE) == 0 &&
                pthread_create(&thread, &how, overfill, argument) == 0;
    pthread_attr_destroy(&how);
    /* Once there is something to read, the thread is inside its call. */
    while (runs && poll(&(struct pollfd){reading, POLLIN}, 1, -1) < 0)
        continue;
    return runs ? fd_take(&reading) : -1;
}
