/* Questions about a set of relative paths, sorted by compare_paths. The top is "". */
#pragma once

#include <sys/types.h>

#include "base/pool.h"

int compare_paths(const void *a, const void *b); /* for vec_sort */
/* The index of the first that does not sort before `path`. */
size_t paths_place(const strings *sorted, const char *path);
/* Whether one of them is `path`, or lies below it. */
bool paths_reach_below(const strings *sorted, const char *path);
/* The length of the longest that is `path`, or lies above it; or -1. */
ssize_t paths_cover(const strings *sorted, const char *path);
