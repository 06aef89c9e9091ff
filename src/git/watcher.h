/* The watcher runs the audit while the command runs, and at its end. It reads hostile files, so it
 * is a process of its own, which can write only where the command can and in the state folder, and
 * can neither mount nor start a program. The launcher mounts and prints for it. */
#pragma once

#include "git/audit.h"
#include "watch/changes.h"
#include "watch/cover.h"

/* A writable folder that the host may rename. */
struct watched_root {
    const char *planned, *now;
    int host, inside;
};

struct watcher {
    struct pool *pool;
    const struct plan *plan;
    struct git_audit *audit;
    VEC(struct watched_root) roots;
    strings vanished;     /* what init found gone, and so could neither cover nor pin */
    const int *view;      /* the launch's descriptors of the sandbox's mounts */
    int launcher;         /* a socket */
    bool is_over;         /* the command is gone */
    long long began_at;   /* when the command began, by now_ms() */
    long long wait_until; /* how long the audit at the end waits for the host's git */
    size_t notices;
};

enum watcher_message_kind {
    WATCHER_NOTICE,
    WATCHER_CHANGED,  /* `text` is a file to name among the watched ones */
    WATCHER_WORKTREE, /* `text` is a worktree that is new */
    WATCHER_COVER,    /* `text` is the host's path. The answer is an errno. */
    WATCHER_FAILED,   /* the run must end */
    WATCHER_DONE,
    WATCHER_ADD_ROW, /* from the launcher: watch `text`, and keep it under `cover` */
};

struct watcher_message {
    enum watcher_message_kind kind;
    enum cover_kind cover; /* for a private copy with no target, the copy is only renewed */
    bool is_folder;
    bool may_wait; /* the answer is EAGAIN while git has the file locked */
    size_t row;    /* of the plan's mounts, or 0 */
    int answer;
    char text[sizeof(((struct error *)0)->text)];
};

/* watcher.c, in the launcher. The first must come before the command starts. */
int watcher_prepare(struct watcher *w, int64_t began, struct error *err);
void watcher_release(struct watcher *w);
/* Finds the roots that the host has renamed, and moves the audit's paths along. */
void watcher_follow_renames(struct watcher *w);
/* Where a path of the plan lay when renames were last followed. */
const char *watcher_follow(const struct watcher *w, const char *planned);
/* Searches the write paths. Of the repositories, it gives those that the audit does not know. */
struct change_search watcher_search(const struct watcher *w);
/* Sends a message with this text, in either direction. */
int watcher_send(int socket, struct watcher_message *message, const char *text, int fd);

/* watcher.c, in its own process. It audits for the last time when the launcher shuts the socket. */
_Noreturn void watcher_run(struct watcher *w, int launcher);
/* Has the launcher make a cover, and returns an errno. */
int watcher_ask(struct watcher *w, const struct watched_path *p, enum cover_kind kind, int target,
                bool may_wait);
void watcher_tell(struct watcher *w, enum watcher_message_kind kind, const char *text);

/* inside.c: a path as the command finds it. */
/* Opens the path inside, if the host's file shows there with too much access; else returns -1. */
int watcher_open_uncovered(struct watcher *w, struct watched_path *p);
/* Whether nothing but git.protect has kept the command from writing the path. */
bool watcher_is_in_reach(const struct watcher *w, const struct watched_path *p);
/* Puts the path's cover back, or brings its private copy up to date. */
void watcher_cover(struct watcher *w, struct watched_path *p);
/* Gives the path a private copy. False if that should be tried again. */
bool watcher_make_private(struct watcher *w, struct watched_path *p);
const char *watcher_copy_of(struct pool *pool, const struct watcher *w,
                            const struct watched_path *p);
/* Notes that a copy covers the path. Returns the copy if that is to be watched too, or NULL. */
struct watched_path *watcher_note_private(struct watcher *w, struct watched_path *p);
