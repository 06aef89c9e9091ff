/* The features' own memory. */
#include "base/feature.h"

#include <stdlib.h>
#include <string.h>

void **parts_copy(struct pool *pool, size_t offset)
{
    VEC(void *) parts = {0};
    feature_each (feature) {
        const struct part *part = (const void *)((const char *)*feature + offset);
        vec_push(pool, &parts,
                 part->size ? memcpy(pool_alloc(pool, part->size), part->initial, part->size)
                            : NULL);
    }
    return parts.items;
}

void **parts_slot(void **parts, const struct feature *feature)
{
    feature_each (each)
        if (*each == feature)
            return &parts[each - features];
    abort();
}
