/* Copying and comparing the bytes of files. Holes stay holes, and cost no time. Failures return -1
 * with errno set. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* Where a file's bytes start: in the file itself, or in a pack of many. */
struct bytes {
    int fd;
    off_t at;
};

/* Opens a regular file for reading. Anything else gives ENOENT, and is never waited for. */
int file_open(int top, const char *path, struct stat *st);
/* Copies a whole file into an empty one. Returns 1 if the two share their blocks. */
int file_copy(int in, const struct stat *st, int out);
/* The end of `to` grows as need be. */
int bytes_copy(struct bytes from, struct bytes to, off_t size, bool has_holes);
/* Returns 1 if they are equal, else 0. */
int bytes_equal(struct bytes a, struct bytes b, off_t size);

static inline bool file_has_holes(const struct stat *st)
{
    return st->st_blocks * 512 < st->st_size;
}
