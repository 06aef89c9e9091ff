/* Path helpers. */
#include "base/path.h"

#include "base/text.h"

static char *add_components(char *end, const char *path)
{
    while (*path) {
        size_t length = (size_t)(strchrnul(path, '/') - path);
        if (length > (*path == '.')) {
            *end++ = '/';
            end = mempcpy(end, path, length);
        }
        path += length + (path[length] == '/');
    }
    return end;
}

const char *path_join(struct pool *pool, const char *folder, const char *path)
{
    if (*path == '/')
        folder = "";
    char *clean = pool_alloc(pool, strlen(folder) + strlen(path) + 3);
    add_components(add_components(clean, folder), path);
    return *clean ? clean : "/";
}

const char *path_clean(struct pool *pool, const char *path)
{
    return path_join(pool, "", path);
}

const char *path_parent(struct pool *pool, const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash != path ? pool_strndup(pool, path, (size_t)(slash - path)) : "/";
}

const char *path_above(struct pool *pool, const char *path)
{
    return strchr(path, '/') ? path_parent(pool, path) : "";
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_below(const char *path, const char *top)
{
    const char *rest = after_prefix(path, top);
    if (!rest || !*rest || same(top, "/"))
        return rest;
    return *rest == '/' ? rest + 1 : NULL;
}

static int rank(char c)
{
    return c == '/' ? 1 : 2 * (unsigned char)c;
}

int path_compare(const char *a, const char *b)
{
    for (; *a && *a == *b; b++)
        a++;
    return rank(*a) - rank(*b);
}

bool path_stays_below(const char *path)
{
    if (!*path || *path == '/')
        return false;
    for (size_t length; *(path += strspn(path, "/")); path += length) {
        length = strcspn(path, "/");
        if (length <= 2 && strspn(path, ".") == length)
            return false;
    }
    return true;
}
