/* What the fuzz targets share. Each defines the entry point, and either libFuzzer or replay.c
 * calls it. A target aborts when a parser breaks a promise, and not only when it crashes. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

#define REQUIRE(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

_Noreturn static inline void broken(const char *file, int line, const char *promise)
{
    (void)fprintf(stderr, "%s:%d: false: %s\n", file, line, promise);
    abort();
}

/* The input up to its first NUL. Nothing lies behind the copy, so that an overrun is seen. */
static inline char *input_text(struct pool *pool, const uint8_t *bytes, size_t length)
{
    return pool_strndup(pool, (const char *)bytes, strnlen((const char *)bytes, length));
}
