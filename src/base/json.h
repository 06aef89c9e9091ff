/* Jansson, for strings that may hold any bytes. */
#pragma once

#include <jansson.h>

#include "base/pool.h"

json_t *json_text(const char *text); /* null for NULL; bytes that are not UTF-8 become \xNN */
json_t *json_texts(const strings *list);
/* A member that is a string, or NULL. */
const char *json_field(const json_t *object, const char *name);
/* The value as JSON text with a final newline. Releases the value. */
const char *json_line(struct pool *pool, json_t *value, size_t flags);
/* Writes a value and a newline in one write, and releases the value. */
int json_write(int fd, json_t *value, size_t flags);
