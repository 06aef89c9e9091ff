/* Who runs crewrt, from where, and with what environment. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct caller {
    uid_t uid;
    gid_t gid;
    const char *user;        /* from passwd, never from $USER; the uid if there is no entry */
    const char *home;        /* clean; it need not exist */
    const char *passwd_home; /* or NULL */
    const char *passwd_line; /* the account, if /etc/passwd lacks it, as it does one from sssd */
    const char *cwd;         /* or NULL, if it is gone */
    strings environment;
    strings arguments; /* copies */
    char **argv;
};

/* Fails if the user database cannot be read. A uid without an entry is no failure. */
int caller_identify(struct pool *pool, char **argv, struct caller *out, struct error *err);
/* Wipes what /proc/self/cmdline shows, but for the program's name. */
void caller_forget_arguments(const struct caller *caller);
/* The value of a variable in a list of NAME=VALUE, or NULL. */
const char *environment_get(const strings *environment, const char *name);
/* crewrt's folder under an XDG base folder: `variable` if set, else `usual` in the home. */
const char *caller_folder(struct pool *pool, const struct caller *caller, const char *variable,
                          const char *usual);
/* The folders on PATH, but for relative ones, which could be any workspace. */
strings caller_search_path(struct pool *pool, const struct caller *caller);
