/* Memory that is released all at once, and vectors that grow in it. Allocation never fails: a
 * process that is out of memory exits with EXIT_REFUSED. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define NEVER_NULL __attribute__((returns_nonnull))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define array_each(item, array) \
    for (__auto_type(item) = (array); (item) < (array) + LENGTH(array); (item)++)

struct pool {
    struct pool_block *blocks;
};

#define AUTO_POOL __attribute__((cleanup(pool_release)))

void pool_release(struct pool *pool);
NEVER_NULL void *pool_alloc(struct pool *pool, size_t size); /* zeroed */
NEVER_NULL char *pool_strdup(struct pool *pool, const char *text);
NEVER_NULL char *pool_strndup(struct pool *pool, const char *text, size_t length);
NEVER_NULL char *pool_printf(struct pool *pool, const char *format, ...) PRINTF(2, 3);
NEVER_NULL char *pool_vprintf(struct pool *pool, const char *format, va_list args) PRINTF(2, 0);

/* Passes on the result of another allocator, or exits if it is NULL. */
NEVER_NULL void *allocated(void *memory);

/* A zeroed vector is empty. One zeroed item follows the last, so strings can go to execve. */
#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define vec_push(pool, vec, ...)                                                             \
    do {                                                                                     \
        (vec)->items = vec_reserve((pool), (vec)->items, (vec)->count + 1, &(vec)->capacity, \
                                   sizeof(__typeof__(*(vec)->items)));                       \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                          \
        (vec)->count++;                                                                      \
    } while (0)

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_each(item, vec) \
    for (__auto_type(item) = (vec)->items; (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare) \
    sort_items((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), (compare))

typedef VEC(const char *) strings;
typedef VEC(char) buffer;

NEVER_NULL void *vec_reserve(struct pool *pool, void *items, size_t wanted, size_t *capacity,
                             size_t item_size);
void sort_items(void *items, size_t count, size_t item_size,
                int (*compare)(const void *, const void *));

void buffer_add(struct pool *pool, buffer *out, const char *bytes, size_t length);
NEVER_NULL const char *buffer_text(const buffer *text);
