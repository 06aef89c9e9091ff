/* Tells which folders have changed. It uses F_NOTIFY, not inotify: closing an inotify descriptor
 * waits out an SRCU grace period, and a user gets only 128 of them. */
#pragma once

#include "base/stamp.h"

struct folder_watch {
    struct stamp folder;
    int fd;
    int keeper; /* or -1 */
    size_t armings;
    bool is_armed;
    VEC(void *) users;
    struct pool pool;
};

struct folder_watches {
    int signals; /* readable when a folder has changed */
    void *by_inode;
    VEC(struct folder_watch *) by_fd;
    struct pool pool;
};

/* Signals must be blocked. */
int folder_watches_open(struct folder_watches *watches);
/* Moves `user` from the watch in `*slot` to one on this folder, or to none if `folder` is NULL. A
 * watch fires once, until it is set again. Returns -1 with errno set. */
int folder_watch_set(struct folder_watches *watches, struct folder_watch **slot, const char *folder,
                     void *user);
/* Calls `changed` for each user of the folders that have fired. */
void folder_watches_read(struct folder_watches *watches, void (*changed)(void *user, void *context),
                         void *context);
