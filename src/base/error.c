/* Formats errors. */
#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void error_set(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->code = errno;
    (void)vsnprintf(err->text, sizeof(err->text), format, args);
    va_end(args);
    errno = err->code;
}

void error_prefix(struct error *err, const char *format, ...)
{
    int saved = errno;
    AUTO_POOL struct pool pool = {0};
    va_list args;
    va_start(args, format);
    const char *prefix = pool_vprintf(&pool, format, args);
    va_end(args);
    (void)snprintf(err->text, sizeof(err->text), "%s%s", prefix, pool_strdup(&pool, err->text));
    errno = saved;
}
