/* A pool is a list of malloc blocks, which are handed out piece by piece. */
#include "base/pool.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/error.h"

#ifndef __has_feature
#define __has_feature(name) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif

enum {
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
    BLOCK_SIZE = 0, /* a block for each allocation, so that every overrun is seen */
#else
    BLOCK_SIZE = 4000,
#endif
};

struct pool_block {
    struct pool_block *next;
    size_t used;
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

static struct pool_block *add_block(struct pool_block **link, void *memory)
{
    struct pool_block *block = allocated(memory);
    *block = (struct pool_block){*link};
    return *link = block;
}

/* Small pieces come from the first block, so a large piece's own block is linked in behind it. */
static void *allocate(struct pool *pool, size_t size)
{
    struct pool_block *block = pool->blocks;
    if (size >= BLOCK_SIZE / 4) {
        block = add_block(block ? &block->next : &pool->blocks,
                          size < SIZE_MAX / 2 ? malloc(sizeof(*block) + size) : NULL);
        block->used = BLOCK_SIZE;
        return block->data;
    }
    if (!block || block->used + size > BLOCK_SIZE)
        block = add_block(&pool->blocks, malloc(sizeof(*block) + BLOCK_SIZE));
    void *piece = (char *)block->data + block->used;
    block->used += roundup(size, _Alignof(max_align_t));
    return piece;
}

void *pool_alloc(struct pool *pool, size_t size)
{
    return memset(allocate(pool, size), 0, size);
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
    char first_try[256];
    va_list again;
    va_copy(again, args);
    size_t size = (size_t)vsnprintf(first_try, sizeof(first_try), format, args) + 1;
    char *text = allocated(size ? pool_alloc(pool, size) : NULL);
    if (size <= sizeof(first_try))
        memcpy(text, first_try, size);
    else
        (void)vsnprintf(text, size, format, again);
    va_end(again);
    return text;
}

char *pool_printf(struct pool *pool, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = pool_vprintf(pool, format, args);
    va_end(args);
    return text;
}

/* The spare room is left untouched, so that its pages cost nothing. */
void *vec_reserve(struct pool *pool, void *items, size_t wanted, size_t *capacity, size_t item_size)
{
    if (!items || wanted > *capacity) {
        size_t grown = MAX(wanted, 4 * *capacity + 7);
        void *moved = allocate(pool, (grown + 1) * item_size);
        items = items ? memcpy(moved, items, *capacity * item_size) : moved;
        *capacity = grown;
    }
    memset((char *)items + wanted * item_size, 0, item_size);
    return items;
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
