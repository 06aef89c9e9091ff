/* Finds and reads the policy files, layer by layer. */
#pragma once

#include "base/caller.h"
#include "policy/parse.h"

/* Texts are stored as offsets, since the dynamic loader would relocate pointers at every start. */
struct built_in_setting {
    enum key key;
    unsigned line;
    unsigned group, raw; /* in its policy's `texts`; a group of 0 is none */
};

struct built_in_policy {
    const char *path, *texts;
    const struct built_in_setting *settings;
    size_t count;
};

/* The files under policy/, parsed, up to an entry of NULLs. src/precompile writes them. */
extern const struct built_in_policy built_in_policies[];

struct policy_sources {
    const char *system_dir;
    const char *config_dir; /* in place of system_dir, or NULL */
    strings files;          /* --policy */
    settings flags;
    const struct policy_files *loaded; /* what these gave before, or NULL; a pipe reads once */
    findings *lock_errors;             /* if set, what a lock forbids is listed here and left out */
};

struct policy_files {
    VEC(struct policy_file) list;      /* first layer first; the last holds the flags */
    VEC(struct policy_file) set_aside; /* system_dir's, when config_dir stands in for it */
    strings folders;                   /* each that was looked in, even if missing */
    strings strays;                    /* files in them that are not *.ini */
    findings errors;                   /* all of them; any error refuses the run */
    findings *lock_errors;             /* the sources' */
};

struct policy_files policy_load(struct pool *pool, const struct caller *caller,
                                const struct policy_sources *sources);
/* Reads one file. Any errors are in the result's `errors`. */
struct policy_file policy_read(struct pool *pool, const struct caller *caller, const char *path,
                               enum layer layer);
struct policy_file policy_built_in(struct pool *pool, const struct built_in_policy *policy);
/* The file's locked = yes, or else its first lock = KEY, or NULL. */
const struct setting *policy_file_lock(const struct policy_file *file);
