/* A pool is a list of malloc blocks, one an allocation, so that sanitizers see every overrun. */
#include "base/pool.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"

struct pool_block {
    struct pool_block *next;
    max_align_t data[];
};

void *allocated(void *memory)
{
    if (!memory) {
        (void)fputs("crewrt: out of memory\n", stderr);
        _exit(EXIT_REFUSED);
    }
    return memory;
}

void pool_release(struct pool *pool)
{
    while (pool->blocks) {
        struct pool_block *next = pool->blocks->next;
        free(pool->blocks);
        pool->blocks = next;
    }
}

void *pool_alloc(struct pool *pool, size_t size)
{
    struct pool_block *block =
        allocated(size < SIZE_MAX / 2 ? calloc(1, sizeof(*block) + size) : NULL);
    block->next = pool->blocks;
    pool->blocks = block;
    return block->data;
}

char *pool_strndup(struct pool *pool, const char *text, size_t length)
{
    return memcpy(pool_alloc(pool, length + 1), text, length);
}

char *pool_strdup(struct pool *pool, const char *text)
{
    return pool_strndup(pool, text, strlen(text));
}

char *pool_vprintf(struct pool *pool, const char *format, va_list args)
{
    char *text = NULL;
    if (vasprintf(&text, format, args) < 0)
        text = NULL;
    char *copy = pool_strdup(pool, allocated(text));
    free(text);
    return copy;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = pool_vprintf(pool, format, args);
    va_end(args);
    return text;
}

void *vec_reserve(struct pool *pool, void *items, size_t wanted, size_t *capacity, size_t item_size)
{
    if (items && wanted <= *capacity)
        return items;
    size_t grown = wanted > 2 * *capacity + 7 ? wanted : 2 * *capacity + 7;
    void *moved = pool_alloc(pool, (grown + 1) * item_size);
    if (items)
        memcpy(moved, items, *capacity * item_size);
    *capacity = grown;
    return moved;
}

void sort_items(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}

void buffer_add(struct pool *pool, buffer *out, const char *bytes, size_t length)
{
    out->items = vec_reserve(pool, out->items, out->count + length, &out->capacity, 1);
    memcpy(out->items + out->count, bytes, length);
    out->count += length;
    out->items[out->count] = '\0';
}

const char *buffer_text(const buffer *text)
{
    return text->items ? text->items : "";
}
