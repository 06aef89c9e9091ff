/* The forms that values take. */
#pragma once

#include "policy/keys.h"

enum {
    ID_MAX = 128
};

bool id_is_valid(const char *id);     /* of a repo */
bool name_is_valid(const char *name); /* of an agent: an ID of one segment */
/* Any text, made a valid name of at most `limit` bytes. */
const char *name_from(struct pool *pool, const char *text, size_t limit);

value_parser parse_text, parse_name_pattern, parse_draft_name, parse_switch, parse_keyword;
value_parser parse_path, parse_folder_pattern, parse_device, parse_relative;
value_parser parse_age, parse_timeout, parse_grace, parse_room, parse_amount;
value_parser parse_variable, parse_variable_pattern, parse_assignment;
value_parser parse_syscall;
/* For a key whose form only its feature knows. */
value_parser parse_by_feature;

/* Building blocks for the features' own parsers. */

#define NAME_BYTES LETTERS DIGITS "._-"
#define VARIABLE_BYTES LETTERS DIGITS "_"

bool made_of(const char *text, const char *bytes);
/* Which of the words joined by | the text is, in any letter case, or -1. */
int keyword_index(const char *keywords, const char *text);
/* The length of the variable's name that starts the text. */
size_t variable_length(const char *text);
/* The text as a clean path that stays below its folder, or NULL. */
const char *as_subfolder(struct pool *pool, const char *text);
/* Takes `off` for NO_LIMIT, and leaves the rest to `parse`. */
bool parse_limit(struct setting *setting, bool (*parse)(const char *, uint64_t *));
