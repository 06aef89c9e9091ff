/* JSON helpers. */
#include "base/json.h"

#include <stdlib.h>

#include "base/fd.h"
#include "base/text.h"

json_t *json_text(const char *text)
{
    AUTO_POOL struct pool pool = {0};
    return allocated(text ? json_string(text_as_utf8(&pool, text)) : json_null());
}

json_t *json_texts(const strings *list)
{
    json_t *array = allocated(json_array());
    vec_each (item, list)
        json_array_append_new(array, json_text(*item));
    return array;
}

const char *json_field(const json_t *object, const char *name)
{
    return json_string_value(json_object_get(object, name));
}

const char *json_line(struct pool *pool, json_t *value, size_t flags)
{
    /* The output is pure ASCII, so that no control character reaches a terminal. */
    char *text = allocated(json_dumps(value, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)));
    const char *line = pool_printf(pool, "%s\n", text);
    free(text);
    json_decref(value);
    return line;
}

int json_write(int fd, json_t *value, size_t flags)
{
    AUTO_POOL struct pool pool = {0};
    const char *line = json_line(&pool, value, flags);
    return fd_write_all(fd, line, strlen(line));
}
