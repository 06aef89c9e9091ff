/* The format is that of git's technical/reftable. HEAD sorts before refs/, so it stands in the
 * first block. */
#include "git/index.h"

#include <sys/param.h>

#include "base/path.h"
#include "base/text.h"

enum {
    TABLE_LIMIT = 256 << 20,
    LIST_LIMIT = 1 << 16,
    SYMBOLIC = 3, /* a ref of a lower type holds that many hashes */
};

static size_t take_number(const unsigned char *bytes, size_t length, size_t *at)
{
    size_t number = git_varint(bytes, length, at);
    return MIN(number, (size_t)TABLE_LIMIT);
}

const char *reftable_parse_head(struct pool *pool, const unsigned char *bytes, size_t length)
{
    if (length < 32 || memcmp(bytes, "REFT", 4) != 0)
        return NULL;
    size_t at = bytes[4] == 1 ? 24 : 28, hash_size = at == 28 && bytes[25] == '2' ? 32 : 20;
    size_t end = (size_t)bytes[at + 1] << 16 | (size_t)bytes[at + 2] << 8 | bytes[at + 3];
    if (bytes[at] != 'r')
        return "";
    if (end > length || end < at + 6)
        return NULL;
    bool is_only_block = end >= length || bytes[end];
    end -= MIN(end, 2 + 3 * ((size_t)bytes[end - 2] << 8 | bytes[end - 1]));
    buffer name = {0};
    for (at += 4; at < end;) {
        size_t kept = take_number(bytes, end, &at), added = take_number(bytes, end, &at),
               type = added & 7;
        if (kept > name.count || (added >>= 3) > end - at)
            return NULL;
        name.count = kept;
        buffer_add(pool, &name, (const char *)bytes + at, added);
        at += added;
        (void)take_number(bytes, end, &at);
        size_t size = type == SYMBOLIC ? take_number(bytes, end, &at) : type * hash_size;
        if (size > end - at)
            return NULL;
        if (same(name.items, "HEAD"))
            return !size              ? NULL
                   : type == SYMBOLIC ? pool_strndup(pool, (const char *)bytes + at, size)
                                      : git_hexadecimal(pool, bytes + at, size);
        if (strcmp(name.items, "HEAD") > 0)
            return "";
        at += size;
    }
    return is_only_block ? "" : NULL;
}

const char *reftable_read_head(struct git_reader *reader, const char *common)
{
    const char *folder = path_join(reader->pool, common, "reftable"), *head = "";
    strings names =
        text_split(reader->pool, git_file_text(reader, folder, "tables.list", LIST_LIMIT), '\n');
    for (size_t i = names.count; i-- > 0 && head && !*head;) {
        AUTO_POOL struct pool scratch = {0};
        buffer table;
        if (git_file_load(&scratch, path_join(&scratch, folder, names.items[i]), TABLE_LIMIT,
                          &table) < 0)
            return NULL;
        head = reftable_parse_head(reader->pool, (const unsigned char *)table.items, table.count);
    }
    return head;
}
