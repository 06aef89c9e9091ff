/* The keys of key_list.h, and a setting: one value given to one key. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum key {
#define KEY(name, ...) name,
#include "policy/key_list.h"
#undef KEY
    KEY_COUNT,
};

/* The numbers of keywords. */
enum network_mode { /* from closed to open */
    NETWORK_NONE,
    NETWORK_ALLOWLIST,
    NETWORK_PUBLIC,
    NETWORK_HOST,
};
enum {
    CACHE_KEEP,
    CACHE_THROWAWAY,
};
enum {
    SCOPE_REPO,
    SCOPE_AGENT,
    SCOPE_RUN,
};
enum {
    PROC_PRIVATE,
    PROC_HOST,
};
enum nesting {
    NESTING_NO,
    NESTING_USER, /* user namespaces, but no mount namespace */
    NESTING_YES,
};

#define NO_LIMIT UINT64_MAX

/* Values are worked out in this order, and each may use only the variables of earlier stages. */
enum stage {
    STAGE_MATCH,
    STAGE_DATA_ROOT,
    STAGE_PLACES,
    STAGE_RULES,
    STAGE_FILES,
};

/* What a later layer may do with a key under a lock, beyond restating its value. */
enum narrowing {
    NARROW_NEVER,
    NARROW_ALWAYS,
    NARROW_DOWN,
    NARROW_UP,
};

enum layer {
    LAYER_BUILT_IN,
    LAYER_ADMIN,
    LAYER_USER,
    LAYER_OPTION, /* --policy */
    LAYER_FLAG,
};

struct origin {
    const char *file; /* or the flag */
    enum layer layer;
    unsigned line; /* 0 for a flag or a default */
};

#define BUILT_IN(what) ((struct origin){(what), LAYER_BUILT_IN, 0})
#define BY_DEFAULT BUILT_IN("default")

/* The bools are adjacent to avoid padding, since each start fills in some 2,500 settings. */
struct setting {
    enum key key;
    bool literal;      /* a flag's value: no variables, no pattern */
    bool account_home; /* ~ is the home in passwd, whatever HOME says */
    bool optional;     /* written -PATH; known once its stage has come */
    const char *group; /* NAME of [credential NAME], PATH of [file PATH] */
    const char *raw;
    struct origin origin;

    /* These are filled in when the key's stage is resolved. */
    const char *text;    /* NULL for a line that is left out */
    const char *pattern; /* a path rule as a glob, if it is one */
    uint64_t number;     /* a keyword or a limit; for ports, see net/values.h */
};

typedef VEC(struct setting) settings;

/* Checks `text`, may tidy it, and fills in `number`. */
typedef int value_parser(struct pool *pool, struct setting *setting, struct error *err);

enum {
    KEY_REPEATS = 1 << 0,
    KEY_GROUPED = 1 << 1,  /* its section takes an argument */
    KEY_ASSIGNS = 1 << 2,  /* NAME=VALUE */
    KEY_OPTIONAL = 1 << 3, /* takes -PATH */
    KEY_GLOBS = 1 << 4,
    KEY_SECRET = 1 << 5,   /* no message repeats the value */
    KEY_VERBATIM = 1 << 6, /* no ~ */
};

struct key_info {
    const char *section, *name;
    value_parser *parse;
    enum stage stage;
    unsigned flags;
    enum narrowing narrowing;
    const char *preset;   /* the default, if there is a fixed one */
    const char *keywords; /* joined by | */
};

extern const struct key_info key_table[KEY_COUNT];

struct section {
    const char *name, *group;
};

/* Both take any letter case and _ for -, and suggest the nearest name. */
int section_find(struct pool *pool, const char *header, struct section *out, struct error *err);
int key_find(const char *section, const char *name, enum key *out, struct error *err);

const char *origin_text(struct pool *pool, const struct origin *origin);
/* A key's full name, such as network.mode. */
const char *key_name(struct pool *pool, enum key key);
/* The same with its group, as in credential.NAME.url. */
const char *setting_name(struct pool *pool, const struct setting *setting);
