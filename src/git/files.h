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
    size_t bytes;        /* of this file and of all before it in the list */
};

typedef VEC(struct git_file) git_files;

struct git_reader {
    struct pool *pool;
    const char *home;
    struct error *failure; /* the first, whose text is empty until then; or NULL */
};

/* Fills in `failure`, unless that is NULL or holds an earlier one. Returns -1. */
PRINTF(2, 3) int git_fail(struct error *failure, const char *format, ...);
/* Notes in the reader the errno of a call on the path, if that is a fault (see is_fault). */
void git_note_failure(struct git_reader *reader, const char *path);

/* These five are about `name` in `folder`, and answer "nothing" if they fail. A fault is noted in
 * the reader, which whoever relies on the answers must check at the end, as with ferror. */

/* The st_mode, or 0. The flags are fstatat's. */
mode_t git_mode(struct git_reader *reader, const char *folder, const char *name, int flags);
const char *git_real(struct git_reader *reader, const char *folder, const char *name);
const char *git_file_text(struct git_reader *reader, const char *folder, const char *name,
                          size_t limit);
git_entries git_config_read(struct git_reader *reader, const char *folder, const char *name);
/* The path that the file holds, joined to the folder; or NULL. */
const char *git_pointer_read(struct git_reader *reader, const char *folder, const char *name,
                             const char *prefix);

/* The bytes of a regular file. Returns -1 with errno set. */
int git_file_load(struct pool *pool, const char *path, size_t limit, buffer *out);
/* Adds a config file and its includes, whatever their conditions. The list is bounded, however many
 * files a command has planted. */
int git_files_read(struct git_reader *reader, const char *folder, const char *name, git_files *out);
/* The real paths of the folders that a git folder borrows objects from. They may be forged. */
strings git_alternates(struct pool *pool, const char *common);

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
