/* Reading git's files from disk, and following a config file's includes. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "scrub/git_config.h"

struct git_file {
    const char *path;    /* as it was named; it need not exist */
    git_entries entries; /* none if it is missing or cannot be read */
    size_t depth;        /* 0 unless it is included; it then follows its includer in the list */
    const char *only_if; /* the condition of an includeIf, or NULL */
};

typedef VEC(struct git_file) git_files;

/* A reading of config files, which is bounded however many files a command has planted. */
struct git_reader {
    struct pool *pool;
    const char *home;
    struct error *err; /* or NULL */
    size_t files, bytes;
    bool faulty; /* see below */
};

/* These five answer "nothing" if they fail. After a fault (see is_fault) they also fill in `err`
 * and set `faulty`, which whoever relies on the answers must check at the end, as with ferror. */

/* The st_mode of a path, or 0. The flags are fstatat's. */
mode_t git_mode(struct git_reader *reader, const char *path, int flags);
const char *git_real(struct git_reader *reader, const char *path);
const char *git_file_text(struct git_reader *reader, const char *path, size_t limit);
git_entries git_config_read(struct git_reader *reader, const char *path);
/* The path that the file `name` in `folder` holds, joined to the folder; or NULL. */
const char *git_pointer_read(struct git_reader *reader, const char *folder, const char *name,
                             const char *prefix);

/* Takes errno from a failed call on the path, in the same way. */
void git_note_failure(struct git_reader *reader, const char *path);

/* The bytes of a regular file. Returns -1 with errno set. */
int git_file_load(struct pool *pool, const char *path, size_t limit, buffer *out);
/* Adds the file and its includes, whatever their conditions. */
int git_files_read(struct git_reader *reader, const char *path, git_files *out);
#define GIT_OPTIONAL ":(optional)"

/* A path in a config file as git reads it: ~/, ~user/, %(prefix)/ and :(optional). */
const char *git_path_expand(const struct git_reader *reader, const char *path);
/* The path that an entry gives, expanded; or NULL if it is another key, or empty. */
const char *git_entry_path(const struct git_reader *reader, const struct git_entry *entry,
                           const char *section, const char *key);

#define GLOB_SPECIAL "*?[\\"

/* The text with a backslash before each of the special characters. */
const char *git_escaped(struct pool *pool, const char *text, const char *special);
/* The text as a config file's value or subsection. */
const char *git_quoted(struct pool *pool, const char *text);
