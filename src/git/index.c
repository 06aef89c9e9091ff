/* The format is that of gitformat-index(5). Whatever git could read in another way than this does
 * counts as damage, so that no entry can hide. */
#include "git/index.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>

#include "base/fd.h"
#include "base/folders.h"
#include "base/path.h"
#include "base/stamp.h"
#include "base/text.h"
#include "base/tree.h"

enum {
    INDEX_LIMIT = 1 << 30,
    MEMO_FROM = 64 << 10, /* a smaller index is read as quickly as a memo */
    MEMO_LIMIT = 16 << 20,
    HEADER = 12,
    MODE_AT = 24,
    STAT_SIZE = 40,
    GITLINK = 0160000,
    NAME_MASK = 0xfff,
    ASSUME_VALID = 0x8000,
    EXTENDED = 0x4000,
    SKIP_WORKTREE = 0x4000, /* of the extended flags */
};

struct index_parser {
    struct pool *pool;
    const unsigned char *bytes;
    size_t length, at;
    bool packed; /* version 4 */
    buffer path;
    VEC(size_t) offsets; /* of the entries */
};

static uint64_t number_at(const struct index_parser *p, size_t at, size_t size)
{
    uint64_t number = 0;
    for (size_t i = at; i < at + size && i < p->length; i++)
        number = number << 8 | p->bytes[i];
    return number;
}

size_t git_varint(const unsigned char *bytes, size_t length, size_t *at)
{
    for (size_t number = 0; *at < length && number < SIZE_MAX >> 8; number++) {
        unsigned char byte = bytes[(*at)++];
        number = number << 7 | (byte & 0x7f);
        if (!(byte & 0x80))
            return number;
    }
    return SIZE_MAX;
}

const char *git_hexadecimal(struct pool *pool, const unsigned char *bytes, size_t length)
{
    buffer text = {0};
    for (size_t i = 0; i < length; i++)
        buffer_add(pool, &text, pool_printf(pool, "%02x", bytes[i]), 2);
    return buffer_text(&text);
}

/* Version 4 starts a path with the number of bytes to drop from the one before. */
static bool take_entry(struct index_parser *p, size_t hash_size, struct git_index_entry *entry)
{
    size_t start = p->at, flags_at = start + STAT_SIZE + hash_size;
    uint64_t flags = number_at(p, flags_at, 2);
    p->at = flags_at + (flags & EXTENDED ? 4 : 2);
    size_t drop = p->packed ? git_varint(p->bytes, p->length, &p->at) : p->path.count;
    if (p->at >= p->length || drop > p->path.count)
        return false;
    size_t size = strnlen((const char *)p->bytes + p->at, p->length - p->at);
    p->path.count -= drop;
    buffer_add(p->pool, &p->path, (const char *)p->bytes + p->at, size);
    p->at = p->packed ? p->at + size + 1 : start + ((p->at + size - start + 8) & ~(size_t)7);
    *entry = (struct git_index_entry){
        p->path.items, (number_at(p, start + MODE_AT, 4) & S_IFMT) == GITLINK,
        !(flags & ASSUME_VALID) &&
            !((flags & EXTENDED) && (number_at(p, flags_at + 2, 2) & SKIP_WORKTREE))};
    return p->at <= p->length && p->path.count < NAME_MASK && (flags & NAME_MASK) == p->path.count;
}

/* An EWAH bitmap: each marker word gives a run of equal words, and how many literal ones follow. */
static void read_replaced(const struct index_parser *p, size_t at, struct git_index_walk *walk)
{
    size_t end = at + 8 + (size_t)number_at(p, at + 4, 4) * 8, place = 0, literals = 0;
    for (at += 8; at < end && at < p->length; at += 8) {
        uint64_t word = number_at(p, at, 8);
        size_t bits = literals ? 64 : (size_t)(word >> 1 & UINT32_MAX) * 64;
        for (size_t bit = 0; (literals || (word & 1)) && bit < bits &&
                             walk->replaced.count < walk->replacements.count;
             bit++)
            if (!literals || (word >> bit & 1))
                vec_push(p->pool, &walk->replaced, place + bit);
        place += bits;
        literals = literals ? literals - 1 : (size_t)(word >> 33);
    }
}

static void read_link_extension(const struct index_parser *p, size_t at,
                                struct git_index_walk *walk)
{
    const char *name = git_hexadecimal(p->pool, p->bytes + at, walk->hash_size);
    if (name[strspn(name, "0")])
        walk->shared = pool_printf(p->pool, "sharedindex.%s", name);
    at += walk->hash_size;
    /* The bitmap of deleted entries comes first. They are visited all the same. */
    read_replaced(p, at + 12 + (size_t)number_at(p, at + 4, 4) * 8, walk);
}

/* Git's threads start at the offsets in this table, so each must be that of the entry it names. */
static bool offsets_agree(const struct index_parser *p, size_t at, size_t end)
{
    size_t entry = 0;
    for (at += 4; at + 8 <= end; at += 8) {
        if (entry >= p->offsets.count || p->offsets.items[entry] != number_at(p, at, 4))
            return false;
        entry += (size_t)number_at(p, at + 4, 4);
    }
    return true;
}

static bool read_extensions(struct index_parser *p, struct git_index_walk *walk)
{
    while (p->at + 8 + walk->hash_size <= p->length) {
        const unsigned char *name = p->bytes + p->at;
        size_t at = p->at + 8, size = (size_t)number_at(p, p->at + 4, 4);
        if (size > p->length - at ||
            (memcmp(name, "IEOT", 4) == 0 && !offsets_agree(p, at, at + size)))
            return false;
        if (memcmp(name, "link", 4) == 0 && walk->shared)
            return false;
        if (memcmp(name, "link", 4) == 0)
            read_link_extension(p, at, walk);
        p->at = at + size;
    }
    return true;
}

bool git_index_parse(struct pool *pool, const unsigned char *bytes, size_t length,
                     struct git_index_walk *walk)
{
    struct index_parser p = {pool, bytes, length, HEADER};
    bool is_shared = walk->shared;
    if (length < HEADER || memcmp(bytes, "DIRC", 4) != 0)
        return false;
    p.packed = number_at(&p, 4, 4) == 4;
    for (size_t place = 0, next = 0, count = (size_t)number_at(&p, 8, 4); place < count; place++) {
        struct git_index_entry entry;
        vec_push(pool, &p.offsets, p.at);
        if (!take_entry(&p, walk->hash_size, &entry))
            return false;
        if (is_shared && next < walk->replaced.count && walk->replaced.items[next] == place) {
            entry = walk->replacements.items[next++];
            entry.path = p.path.items;
        }
        if (*entry.path)
            walk->visit(&entry, walk->context);
        else if (!is_shared)
            vec_push(pool, &walk->replacements, entry);
    }
    return read_extensions(&p, walk);
}

static bool read_one(struct git_index_query *query, const char *name, struct git_index_walk *walk)
{
    AUTO_POOL struct pool pool = {0};
    const char *path = path_join(&pool, query->dir, name);
    buffer file;
    if (git_file_load(&pool, path, INDEX_LIMIT, &file) == 0)
        return git_index_parse(query->reader->pool, (const unsigned char *)file.items, file.count,
                               walk);
    bool missing = errno == ENOENT || errno == ENOTDIR;
    git_note_failure(query->reader, path);
    return missing && !walk->shared;
}

static void select_entry(const struct git_index_entry *entry, void *context)
{
    struct git_index_query *query = context;
    struct pool *pool = query->reader->pool;
    if (query->is_wanted(entry, query->context))
        vec_push(pool, &query->found, pool_strdup(pool, entry->path));
}

static void read_index(struct git_index_query *query)
{
    git_entries config = git_config_read(query->reader, query->common, "config");
    const char *format = git_config_get(&config, "extensions", "objectformat");
    struct git_index_walk walk = {select_entry, query, format && same(format, "sha256") ? 32 : 20};
    query->is_damaged =
        !read_one(query, "index", &walk) || (walk.shared && !read_one(query, walk.shared, &walk));
    query->is_split = walk.shared;
}

/* A write through a mapping that is dirty already changes no stamp. A lease is refused for as long
 * as anyone has the file open or mapped for writing, and SIGURG, unlike SIGIO, ends no process. */
static bool has_no_writer(const char *path)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && fcntl(fd, F_SETSIG, SIGURG) == 0 && fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
}

/* A memo has the index's stamp on its first line, and then a path a line. */
void git_index_select(struct git_index_query *query)
{
    struct pool *pool = query->reader->pool;
    struct git_index_memos *memos = query->memos;
    const char *path = path_join(pool, query->dir, "index");
    struct stamp stamp = memos ? stamp_at(AT_FDCWD, path, 0) : (struct stamp){0};
    if (stamp.size < MEMO_FROM) {
        read_index(query);
        return;
    }
    const char *name = text_hash(memos->pool, pool_printf(pool, "%s %s", path, query->name));
    const char *head = pool_printf(pool, "%s\n", stamp_text(pool, stamp));
    const char *memo = read_file(pool, AT_FDCWD, path_join(pool, memos->folder, name), MEMO_LIMIT);
    if (memo && after_prefix(memo, head) && !query->must_read) {
        query->found = text_split(pool, after_prefix(memo, head), '\n');
        return;
    }
    bool may_keep = !stamp_is_fresh(stamp) && has_no_writer(path);
    read_index(query);
    vec_each (found, &query->found)
        may_keep &= !strchr(*found, '\n');
    if (!may_keep || query->is_damaged || query->is_split)
        return;
    vec_push(memos->pool, &memos->unsaved, name);
    vec_push(memos->pool, &memos->unsaved,
             pool_printf(memos->pool, "%s%s", head, text_join(pool, &query->found, "\n")));
}

/* A memo only saves time, so one that cannot be written is no fault. */
void git_index_save_memos(struct git_index_memos *memos)
{
    AUTO_FD int folder = memos->unsaved.count ? folders_make(AT_FDCWD, memos->folder, 0700) : -1;
    for (size_t i = 0; folder >= 0 && i < memos->unsaved.count; i += 2)
        (void)file_put(folder, memos->unsaved.items[i], -1, memos->unsaved.items[i + 1], 0600);
    memos->unsaved.count = 0;
}
