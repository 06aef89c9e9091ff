/* A real-time signal carries the descriptor, so an event costs the same however many are watched.
 * If their queue is full the kernel sends SIGIO, and any folder may have changed. */
#include "git/folder_watch.h"

#include <search.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/fd.h"

enum {
    BUSY = 8 /* a folder that has been armed this often */
};

int folder_watches_open(struct folder_watches *watches)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGRTMIN);
    sigaddset(&set, SIGIO);
    *watches = (struct folder_watches){signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)};
    return watches->signals < 0 ? -1 : 0;
}

static int compare_inodes(const void *a, const void *b)
{
    const struct stamp *x = a, *y = b;
    if (x->inode != y->inode)
        return x->inode < y->inode ? -1 : 1;
    return (x->device > y->device) - (x->device < y->device);
}

static void leave(struct folder_watches *watches, struct folder_watch **slot, const void *user)
{
    struct folder_watch *watch = *slot;
    *slot = NULL;
    if (!watch)
        return;
    void **last = vec_last(&watch->users), **place = last;
    while (*place != user)
        place--;
    *place = *last;
    if (--watch->users.count)
        return;
    watches->by_fd.items[watch->fd] = NULL;
    (void)tdelete(watch, &watches->by_inode, compare_inodes);
    fd_close(&watch->fd);
    fd_close(&watch->keeper);
    pool_release(&watch->pool);
    free(watch);
}

static struct folder_watch *find(struct folder_watches *watches, struct stamp folder)
{
    struct folder_watch **found = tfind(&folder, &watches->by_inode, compare_inodes);
    return found ? *found : NULL;
}

static struct folder_watch *find_or_open(struct folder_watches *watches, const char *folder)
{
    struct folder_watch *watch = find(watches, stamp_at(AT_FDCWD, folder, 0));
    AUTO_FD int fd = watch ? -1 : open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return watch;
    struct stamp opened = stamp_at(fd, "", AT_EMPTY_PATH);
    if ((watch = find(watches, opened)) || fcntl(fd, F_SETSIG, SIGRTMIN) < 0)
        return watch;
    watch = allocated(malloc(sizeof(*watch)));
    *watch = (struct folder_watch){opened, fd_take(&fd), -1};
    (void)allocated(tsearch(watch, &watches->by_inode, compare_inodes));
    while (watches->by_fd.count <= (size_t)watch->fd)
        vec_push(&watches->pool, &watches->by_fd, NULL);
    return watches->by_fd.items[watch->fd] = watch;
}

/* When a folder gets its first watch, the kernel walks all its cached entries. So a busy one keeps
 * a second watch, which lasts and signals nobody. It only saves time, and may fail. */
static void add_keeper(struct folder_watch *watch)
{
    watch->keeper = openat(watch->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (watch->keeper >= 0 && (fcntl(watch->keeper, F_NOTIFY, DN_ATTRIB | DN_MULTISHOT) < 0 ||
                               fcntl(watch->keeper, F_SETOWN, 0) < 0))
        fd_close(&watch->keeper);
}

int folder_watch_set(struct folder_watches *watches, struct folder_watch **slot, const char *folder,
                     void *user)
{
    struct folder_watch *watch = folder ? find_or_open(watches, folder) : NULL;
    if (folder && !watch)
        return -1;
    if (watch != *slot) {
        if (watch)
            vec_push(&watch->pool, &watch->users, user);
        leave(watches, slot, user);
        *slot = watch;
    }
    if (!watch || watch->is_armed)
        return 0;
    if (++watch->armings == BUSY)
        add_keeper(watch);
    watch->is_armed = true;
    return fcntl(watch->fd, F_NOTIFY, DN_CREATE | DN_DELETE | DN_MODIFY | DN_ATTRIB);
}

static void fire(struct folder_watch *watch, void (*changed)(void *user, void *context),
                 void *context)
{
    if (!watch)
        return;
    watch->is_armed = false;
    vec_each (user, &watch->users)
        changed(*user, context);
}

void folder_watches_read(struct folder_watches *watches, void (*changed)(void *user, void *context),
                         void *context)
{
    struct signalfd_siginfo info;
    while (read(watches->signals, &info, sizeof(info)) == sizeof(info)) {
        if (info.ssi_signo == SIGIO) {
            vec_each (watch, &watches->by_fd)
                fire(*watch, changed, context);
        } else if ((size_t)info.ssi_fd < watches->by_fd.count) {
            fire(watches->by_fd.items[info.ssi_fd], changed, context);
        }
    }
}
