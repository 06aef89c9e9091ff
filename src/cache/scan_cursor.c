/* The file is an array of marks, one for each entry. Only the last can be of an unfinished entry,
 * and it is overwritten as the work goes on. A lost mark only means that work is repeated. */
#include "cache/scan_cursor.h"

#include <stdio.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

#define CURSOR_FILE "+bookmark"

enum {
    FILES_PER_MARK = 128
};

static struct mark mark_read(int fd, size_t index)
{
    struct mark mark;
    if (pread(fd, &mark, sizeof(mark), (off_t)(index * sizeof(mark))) != sizeof(mark))
        return (struct mark){0};
    mark.place[sizeof(mark.place) - 1] = '\0';
    return mark;
}

static bool mark_write(const struct scan_cursor *cursor, const struct cache_entry *entry,
                       const char *path)
{
    struct mark mark = {entry->used.tv_sec, entry->used.tv_nsec, entry->bytes};
    int length = snprintf(mark.place, sizeof(mark.place), "%s%s%s", entry->id.key, path ? "/" : "",
                          path ? path : "");
    return cursor->fd >= 0 && (size_t)length < sizeof(mark.place) &&
           pwrite(cursor->fd, &mark, sizeof(mark), (off_t)(cursor->done * sizeof(mark))) ==
               sizeof(mark);
}

struct scan_cursor scan_cursor_open(const struct folder *store)
{
    struct scan_cursor cursor = {
        open_direct(store->fd, CURSOR_FILE, O_RDWR | O_CREAT | O_NONBLOCK)};
    struct stat st;
    size_t count = fstat(cursor.fd, &st) < 0 ? 0 : (size_t)st.st_size / sizeof(struct mark);
    if (count)
        cursor.last = mark_read(cursor.fd, count - 1);
    cursor.earlier = cursor.done = strchr(cursor.last.place, '/') ? count - 1 : count;
    return cursor;
}

bool scan_cursor_has_passed(const struct scan_cursor *cursor, const char *key)
{
    const char *place = cursor->last.place;
    size_t length = strcspn(place, "/");
    int order = strncmp(key, place, length);
    return order < 0 || (order == 0 && !key[length] && !place[length]);
}

struct measurer {
    const struct scan_cursor *cursor;
    struct cache_entry *entry;
    const char *from;
    size_t seen;
};

static int measure(const struct tree_entry *file, void *context)
{
    struct measurer *m = context;
    if (file->leaving || (m->from && (!file->depth || path_below(m->from, file->path))))
        return 0;
    m->entry->bytes += tree_entry_bytes(file);
    if (++m->seen % FILES_PER_MARK == 0)
        (void)mark_write(m->cursor, m->entry, file->path);
    return 0;
}

void scan_cursor_measure(const struct scan_cursor *cursor, const struct folder *store,
                         struct cache_entry *entry)
{
    struct measurer m = {cursor, entry, path_below(cursor->last.place, entry->id.key)};
    entry->bytes = m.from ? cursor->last.bytes : 0;
    (void)tree_walk(store->fd, entry->tree,
                    &(struct tree_walk){measure, &m, .doing = "measuring", .from = m.from});
}

void scan_cursor_pass(struct scan_cursor *cursor, const struct cache_entry *entry)
{
    cursor->done += mark_write(cursor, entry, NULL);
}

void scan_cursor_recall(struct pool *pool, const struct scan_cursor *cursor, cache_entries *entries)
{
    for (size_t i = 0; i < cursor->earlier; i++) {
        struct mark mark = mark_read(cursor->fd, i);
        vec_push(pool, entries,
                 (struct cache_entry){{.key = pool_strdup(pool, mark.place)},
                                      .used = {mark.used_seconds, mark.used_nanoseconds},
                                      .bytes = mark.bytes});
    }
}

void scan_cursor_remove(const struct folder *store)
{
    (void)unlinkat(store->fd, CURSOR_FILE, 0);
}
