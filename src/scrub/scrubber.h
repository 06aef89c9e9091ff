/* What the files that scrub share. The readers of the formats hand each name and each whole value
 * to judge.c, which asks secret.c about names and words, and scan.c about what a text holds.
 * All readers drop comments, since those often hold an older token. */
#pragma once

#include "base/text.h"
#include "scrub/scrub.h"

#define BLANK " \t"
#define SPACE " \t\n"
#define WORD LETTERS DIGITS "_-"
#define NOT_UNDERSTOOD "its syntax is not understood"
/* This replaces a registry that was removed. No name under .invalid resolves (RFC 6761). */
#define NO_REGISTRY "removed-by-crewrt.invalid/"
#define REGISTRY_FAILS "fails inside, because that registry's URL seems to hold a token"

enum {
    DEPTH_LIMIT = 64,
    WORD_LIMIT = 8192,
};

/* What may stay under a name that does not itself mark a secret. */
enum guard {
    GUARD_NONE,      /* anything that does not look like a secret */
    GUARD_VARIABLES, /* flags, numbers and plain words */
    GUARD_ALL,       /* small numbers, as in a table of headers */
};

enum permission {
    NOT_A_RULE,
    RULE_ALLOWS,
    RULE_RESTRICTS,
};

/* What a name says about its value. secret.c has the common words for each trait, and names.kind
 * has those of particular tools. */
enum trait {
    /* These follow the order of names.kind's keywords; see policy/15-scrubbing.ini. */
    NAME_SECRET = 1 << 0,
    NAME_HARMLESS = 1 << 1,
    NAME_REGISTRY = 1 << 2,
    NAME_COMMAND = 1 << 3,
    NAME_KEY_COMMAND = 1 << 4,
    NAME_ALLOWS = 1 << 5,
    NAME_RESTRICTS = 1 << 6,
    NAME_CONDITION = 1 << 7,
    NAME_RULE_TABLES = 1 << 8,
    NAME_RULE_NAMES = 1 << 9,
    NAME_REGISTRIES = 1 << 10,
    NAME_SERVERS = 1 << 11,
    NAME_VERSIONS = 1 << 12,
    NAME_VARIABLE_NAMES = 1 << 13,
    NAME_FOLDER_TABLES = 1 << 14,
    NAME_FOLDER_VALUES = 1 << 15,
    /* Only the common words give the rest. */
    NAME_SECRET_PART = 1 << 16, /* one of its parts is a secret's, as in KEY_2 */
    NAME_COUNT = 1 << 17,       /* its value may be any number */
    NAME_COMMIT = 1 << 18,
    NAME_NEEDED = 1 << 19, /* its table would break without it */
    NAME_KEY_ID = 1 << 20,
    NAME_VARIABLES = 1 << 21, /* these three say what a table or list holds */
    NAME_HEADERS = 1 << 22,
    NAME_COMMANDS = 1 << 23,
};

/* Where a value stands. */
struct place {
    const char *name, *folded; /* `folded` is the name's end, in lower-case letters and digits */
    const struct place *outer; /* NULL for the file itself */
    const char *previous;      /* in a list, the item before, or "" */
    unsigned depth;
    unsigned traits,
        judged_by; /* `judged_by` decides if the value goes; mostly equal to `traits` */
    enum guard guard, inner_guard; /* for its own value, and for its members */
    enum permission permission;
    bool name_is_secret, within_secret; /* the latter is also set if an outer name is secret */
    bool goes;                          /* because of a secret name, or as a spoiled variable */
};

#define WHOLE_FILE ((struct place){"", ""})

struct scrubber {
    struct pool *pool;
    const struct policy *policy;
    const struct dialect *dialect; /* of a file of KEY=VALUE lines */
    const char *at;                /* what is still to be read */
    buffer out;
    const char *problem;
    strings removed, warnings, hosts, all_hosts;
    /* `spoiled` names the variables that are tables and lose their value. `known_spoiled` is that
     * list from the first pass, sorted. */
    strings spoiled, known_spoiled;
    bool hostless; /* a secret went whose line names no host, so it may be any in the file */
    unsigned brackets;
    bool muted; /* the reader passes over an entry that goes */
    /* If these are set, they replace scrub_entry and scrub_value, and no secret is looked for. */
    bool (*choose_entry)(const struct scrubber *s, const struct place *place);
    const char *(*choose_value)(const struct scrubber *s, const struct place *place,
                                const char *value);
    const void *context;
};

/* secret.c. A list is words in lower case, with a space between. */
const char *name_folded(struct pool *pool, const char *name);
/* Which of the wanted traits a name has, as a member of the table with this folded name. With no
 * policy, only the common words count. */
unsigned member_traits(const struct policy *policy, const char *table, const char *name,
                       unsigned wanted);
unsigned name_traits(const struct policy *policy, const char *name,
                     unsigned wanted);                   /* as a member of no table */
bool name_is(const char *name, const char *list);        /* by its letters and digits alone */
bool name_ends_with(const char *name, const char *list); /* also by letters and digits */
bool starts_with_any(const char *text, const char *list);
size_t reference_length(const char *text); /* of $NAME, ${NAME}, ${env.NAME} or {env:NAME} */
size_t scheme_length(const char *value);   /* of "Bearer " and the like */
bool tells_nothing(unsigned traits, const char *value);
bool is_plain_value(const char *value);
bool must_go(unsigned traits, enum guard guard, const char *value);
bool looks_random(const char *word, size_t length, size_t shortest, bool ids_stay);
bool is_known_token(const char *word, size_t length);

/* scan.c */
enum scan_flag {
    SCAN_NAME = 1 << 0,     /* the text is a name, so @auth0:registry is no assignment */
    SCAN_IDS = 1 << 1,      /* hexadecimal IDs stay outside URLs */
    SCAN_REGISTRY = 1 << 2, /* its URLs are those of package registries */
    SCAN_PATTERN = 1 << 3,  /* its URLs are only compared with others, so users and IDs stay */
    SCAN_GIT = 1 << 4,      /* it is the arguments of git, as an alias is */
};

struct scan_result {
    const char *left;    /* the text without what was found */
    bool word_went;      /* a whole word went, not just a login or a query's value */
    const char *warning; /* about a guess that changes what a URL means, or NULL */
};

struct scan_result scrub_scan(struct scrubber *s, const char *text, unsigned flags);

/* judge.c */
NEVER_NULL struct place *place_within(struct scrubber *s, struct pool *pool,
                                      const struct place *outer, const char *name);
/* Whether an entry may stay, as far as its names tell. Its value is at s->at. */
bool scrub_entry(struct scrubber *s, struct place *place);
enum permission permission_at(const struct place *place);
/* What takes the value's place, mostly the value itself, or NULL if it goes. */
const char *scrub_value(struct scrubber *s, const struct place *place, const char *value);

/* The readers, in scrub.c, nested.c and yaml.c. */
typedef void format_reader(struct scrubber *s);
format_reader scrub_json, scrub_toml, scrub_yaml;
const char *scrub_read_string(struct scrubber *s, struct pool *pool);
/* Copies the value at s->at. It returns false, and writes nothing, if the value goes. */
bool scrub_nested(struct scrubber *s, struct place *outer);
/* These judge a value that was typed as `raw`, and write what is left of it. */
const char *scrub_judge_scalar(struct scrubber *s, const struct place *place, const char *raw,
                               const char *value);
void scrub_put_scalar(struct scrubber *s, const char *raw, const char *value, const char *left);
/* Runs a reader over a file's bytes, which it changes. It returns the problem, or NULL. */
const char *scrub_read(struct scrubber *s, format_reader *read, buffer *file);
void scrub_write(struct scrubber *s, const char *text, size_t length);

static inline void scrub_put(struct scrubber *s, const char *text)
{
    scrub_write(s, text, strlen(text));
}

static inline void scrub_copy(struct scrubber *s, size_t length)
{
    scrub_write(s, s->at, length);
    s->at += length;
}

static inline void scrub_take_back(struct scrubber *s, size_t to)
{
    s->out.count = to;
    scrub_put(s, "");
}

static inline char *scrub_take(struct scrubber *s, size_t length)
{
    s->at += length;
    return pool_strndup(s->pool, s->at - length, length);
}

static inline bool scrub_at_quote(const struct scrubber *s)
{
    return *s->at == '"' || *s->at == '\'';
}

static inline void scrub_give_up(struct scrubber *s, const char *problem)
{
    if (!s->problem)
        s->problem = problem;
}
