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

value_parser parse_text, parse_name_pattern, parse_draft_name, parse_switch, parse_keyword,
    parse_nesting;
value_parser parse_path, parse_folder_pattern, parse_device, parse_relative, parse_subfolder,
    parse_alias, parse_link, parse_prepend;
value_parser parse_age, parse_timeout, parse_grace, parse_room, parse_amount, parse_cpus;
value_parser parse_variable, parse_variable_pattern, parse_assignment, parse_cache_variable;
value_parser parse_url, parse_upstream, parse_header;
value_parser parse_syscall, parse_condition;
