/* Reading git's files from disk, and following a config file's includes. */
#pragma once

#include "base/error.h"
#include "plan/gitconfig.h"

struct git_file {
    const char *path;    /* as it was named; it need not exist */
    git_entries entries; /* none if it is missing or cannot be read */
    size_t depth;        /* 0 unless it is included; it then follows its includer in the list */
    const char *only_if; /* the condition of an includeIf, or NULL */
};

typedef VEC(struct git_file) git_files;

/* One run's reading, which is bounded however many files a command has planted. */
struct git_reader {
    struct pool *pool;
    const char *home;
    struct error *err;
    size_t files, bytes;
};

/* The bytes of a regular file. Returns -1 with errno set. */
int git_file_load(struct pool *pool, const char *path, size_t limit, buffer *out);
/* The same as text, which is empty if it cannot be read. */
const char *git_file_text(struct pool *pool, const char *path, size_t limit);
/* The entries of one config file; none if it cannot be read. */
git_entries git_config_read(struct pool *pool, const char *path);
/* Fills in the entries of `file->path`, or fails rather than miss one. */
int git_file_read(struct git_reader *reader, struct git_file *file);
/* Adds the file and its includes, whatever their conditions. */
int git_files_read(struct git_reader *reader, const char *path, git_files *out);
/* The path that an entry gives, with ~/ expanded; or NULL if it is another key, or empty. */
const char *git_entry_path(const struct git_reader *reader, const struct git_entry *entry,
                           const char *section, const char *key);
