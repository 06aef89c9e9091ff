/* What lies below a path sorts directly after it, so each question is a binary search. */
#include "draft/path_set.h"

#include "base/path.h"
#include "base/text.h"

int compare_paths(const void *a, const void *b)
{
    return path_compare(*(const char *const *)a, *(const char *const *)b);
}

size_t paths_place(const strings *sorted, const char *path)
{
    size_t low = 0, high = sorted->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (path_compare(sorted->items[middle], path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool paths_reach_below(const strings *sorted, const char *path)
{
    size_t place = paths_place(sorted, path);
    return place < sorted->count && (!*path || path_below(sorted->items[place], path));
}

ssize_t paths_cover(const strings *sorted, const char *path)
{
    AUTO_POOL struct pool pool = {0};
    for (char *start = sorted->count ? pool_strdup(&pool, path) : NULL; start;) {
        size_t place = paths_place(sorted, start);
        if (place < sorted->count && same(sorted->items[place], start))
            return (ssize_t)strlen(start);
        if (!*start)
            break;
        char *slash = strrchr(start, '/');
        *(slash ? slash : start) = '\0';
    }
    return -1;
}
