/* Strings: comparing, making them safe to show, and the numbers that people type. */
#pragma once

#include <stdint.h>
#include <string.h>
#include <time.h>

#include "base/pool.h"

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

static inline bool same(const char *a, const char *b)
{
    return *a == *b && strcmp(a, b) == 0;
}

/* What follows the prefix, or NULL if the text does not start with it. */
const char *after_prefix(const char *text, const char *prefix);
bool has_suffix(const char *text, const char *suffix);
int compare_strings(const void *a, const void *b); /* for vec_sort */
bool strings_contain(const strings *list, const char *text);
bool sorted_contain(const strings *sorted, const char *text);
strings text_split(struct pool *pool, const char *text, char separator); /* drops empty pieces */
/* Splits a buffer of NUL-terminated strings. */
strings buffer_pieces(struct pool *pool, const buffer *bytes);
const char *text_join(struct pool *pool, const strings *list, const char *separator);
char *text_trim(char *text); /* in place */

bool text_is_ascii(const char *text);
bool text_is_utf8(const char *text);
/* Control characters and bytes that are not UTF-8 become \xNN. */
const char *text_printable(struct pool *pool, const char *text);
/* Bytes that are not UTF-8 become \xNN, and control characters stay. */
const char *text_as_utf8(struct pool *pool, const char *text);

/* As one word of a shell command, in quotes if it needs them. */
const char *text_for_shell(struct pool *pool, const char *text);

/* The candidate that `word` is most likely a slip for, or NULL. */
const char *text_nearest(const char *word, const strings *candidates);
/* 64-bit FNV-1a, continued from `hash`. It names things on disk, so it can never change. A command
 * could forge a collision. */
#define HASH_START 0xcbf29ce484222325
uint64_t hash_add(uint64_t hash, const void *bytes, size_t length);
/* The hash of a whole text, in hexadecimal. */
const char *text_hash(struct pool *pool, const char *text);
/* 16 hexadecimal digits from the kernel's generator. If that fails, the process exits. */
const char *random_word(struct pool *pool);

bool parse_count(const char *text, uint64_t *out);
bool parse_duration(const char *text, uint64_t *seconds);
bool parse_size(const char *text, uint64_t *bytes);
const char *format_size(struct pool *pool, uint64_t bytes);
const char *format_time(struct pool *pool, time_t when); /* RFC 3339, in UTC */
