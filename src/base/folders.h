/* Folders that crewrt can trust, and the two in which it keeps all that lasts:
 *
 *   DATA_ROOT/state-v1-UID/     homes/, logs/, guards/, quarantine/, writable/
 *   CACHE_ROOT/caches-v1-UID/   see cache/store.h
 *
 * The name carries the format's version, so no release misreads another's, and the uid, so users
 * can share a root. crewrt removes nothing outside these two. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct folder {
    int fd;
    const char *path;
};

#define AUTO_FOLDER __attribute__((cleanup(folder_close)))
#define NO_FOLDER ((struct folder){-1, ""})

void folder_close(struct folder *folder);

const char *state_path(struct pool *pool, const char *data_root);
const char *store_path(struct pool *pool, const char *cache_root);
/* Whether a path relative to a root lies in a state or cache folder, of any version and user. */
bool is_bookkeeping(const char *relative);
/* A repo's ID as one file name, so that the state of acme never holds that of acme/api. */
const char *repo_key(struct pool *pool, const char *repo);

/* Opens a folder through no link, and makes what is missing of its path. "" is `dir` itself. */
int folders_make(int dir, const char *path, mode_t mode);
/* The same for an absolute path, with mode 0700. */
int folder_make_path(const char *path, struct folder *out, struct error *err);

/* Opens a folder that must be the caller's own, writable and no link. With `make` it is made if
 * missing and tightened to 0700; without, nothing changes, and a missing one gives ENOENT. */
int folder_enter(struct pool *pool, const struct folder *parent, const char *name, bool make,
                 struct folder *out, struct error *err);
/* As folder_enter, by path, for the state or cache folder. The root above may be anyone's. */
int folder_open(struct pool *pool, const char *path, bool make, struct folder *out,
                struct error *err);
