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

int json_write(int fd, json_t *value, size_t flags)
{
    /* Pure ASCII, so that no control character reaches a terminal. */
    char *text = allocated(json_dumps(value, flags | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12)));
    size_t length = strlen(text);
    text[length] = '\n';
    int result = fd_write_all(fd, text, length + 1);
    free(text);
    json_decref(value);
    return result;
}
