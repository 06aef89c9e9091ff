/* The one rule for every private copy. A copy has a base: the host's version that it started from.
 * What only one side has changed since is taken, and what both have changed is merged. On a clash
 * the host's version wins and the command's is set aside. Failures return -1 with errno set. */
#pragma once

#include "base/error.h"
#include "copies/version.h"

struct store {
    const char *root;    /* crewrt's own; the copies below it are hostile */
    const char *clashes; /* where the versions that lost a clash are kept */
    const char *path;    /* a folder of records that no run can write */
    int bases;           /* that folder, while it is open and locked */
    bool lasts;          /* it outlives the run, so it must survive a power cut */
    bool is_old;         /* a copy with no base is an earlier release's, and changed inside only */
    bool only_records;   /* the host's version becomes the base, and no copy is touched */
    bool is_layer;       /* the copies lie in an overlay's layer */
    strings other_runs;  /* the `seen` folder of each other run on that layer */
};

#define OPAQUE "user.overlay.opaque" /* overlayfs's mark on a folder that hides the one below */
#define AUTO_STORE __attribute__((cleanup(store_close)))

struct copy {
    const char *path;
    const char *shown; /* its path inside the sandbox */
    const char *base;  /* the name of its record, if that is not the path's own */
    bool is_git_config;
    bool is_mounted;    /* a run may have this very inode as a mount */
    bool shows_through; /* where the copy is missing, the host's version is seen */
};

/* The store in a folder of private copies, not yet open. */
struct store store_in(struct pool *pool, const char *state, const char *private);
/* Opens the bases, locks them, and finishes a renewal that was cut short. */
int store_open(struct store *store, struct error *err);
void store_close(struct store *store);
const char *base_name(struct pool *pool, const struct store *store, const char *path);
/* Before a path changes, gives this version to each other run that has no record of it yet. */
int store_tell_other_runs(const struct store *store, const char *path, struct version *version);
/* Makes a folder and those above it, and opens it. Whatever is in the way is kept as a clash. */
int store_make_folder(const struct store *store, const char *path);
/* Restores the owner's access to the folders above a copy, and adds `access` to its own mode. */
void store_give_access(const struct store *store, const char *path, mode_t access);
/* Opens a version of a copy, whatever modes the command left. */
int store_open_copy(const struct store *store, const char *path, struct version *out);
/* Keeps the command's version as a clash, and says so. With `bytes` it is copied, else moved. */
int store_set_aside(const struct store *store, const char *path, const char *shown,
                    const struct version *bytes);

/* Brings a copy up to date with the host's version. */
int copy_renew(const struct store *store, const struct copy *copy, struct version *host);
