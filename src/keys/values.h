/* The forms of [credential NAME]'s own values. */
#pragma once

#include "policy/keys.h"

/* Splits a command line at blanks, with the shell's quotes and backslash, and nothing else of the
 * shell's but that a word's leading ~/ stands for `home`. */
int command_split(struct pool *pool, const char *line, const char *home, strings *out,
                  struct error *err);

value_parser keys_parse, parse_credential_url;
