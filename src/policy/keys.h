/* The one table of policy keys, and a setting: one value given to one key. */
#pragma once

#include <stdint.h>

#include "base/error.h"

enum key {
    KEY_MATCH_REPO,
    KEY_MATCH_AGENT,
    KEY_MATCH_WORKSPACE,
    KEY_MATCH_ARGUMENT,
    KEY_MATCH_ENVIRONMENT,
    KEY_MATCH_COMMAND,
    KEY_MATCH_GROUP,
    KEY_MATCH_USER,
    KEY_LOCKED,
    KEY_LOCK,
    KEY_DATA_ROOT,
    KEY_CACHE_ROOT,
    KEY_WORKSPACE,
    KEY_SYSTEM,
    KEY_DENY,
    KEY_READ,
    KEY_WRITE,
    KEY_PROTECT,
    KEY_WATCH,
    KEY_PRIVATE,
    KEY_SCRUBBED,
    KEY_EMPTY,
    KEY_EXCEPT,
    KEY_DEVICE,
    KEY_COPY,
    KEY_LINK,
    KEY_PREPEND,
    KEY_PROGRAMS,
    KEY_ABOVE,
    KEY_SCRUBBED_ABOVE,
    KEY_TMP_SIZE,
    KEY_TOOLCHAIN_MARK,
    KEY_TOOLCHAIN_SCRUBBED,
    KEY_TOOLCHAIN_CACHE,
    KEY_FILE_LINE,
    KEY_CACHE_MODE,
    KEY_CACHE_SCOPE,
    KEY_CACHE_FALLBACK,
    KEY_CACHE_ENV,
    KEY_CACHE_OVERRIDE,
    KEY_CACHE_ALIAS,
    KEY_CACHE_SETTINGS,
    KEY_CACHE_FROM_HOST,
    KEY_CACHE_CONTENT,
    KEY_CACHE_WITHHOLD,
    KEY_CACHE_REMAKABLE,
    KEY_CACHE_HOST,
    KEY_CACHE_INSTALLED,
    KEY_CACHE_PATH,
    KEY_CACHE_TEMP,
    KEY_CACHE_MAX_IDLE,
    KEY_CACHE_MAX_TEMP_AGE,
    KEY_CACHE_MAX_SIZE,
    KEY_HOME_SCOPE,
    KEY_HOME_SKELETON,
    KEY_HOME_FROM_PASSWD,
    KEY_HOME_LOGIN,
    KEY_DRAFT,
    KEY_DRAFT_CONVERSATIONS,
    KEY_GIT_PROTECT,
    KEY_ENV_KEEP,
    KEY_ENV_KEEP_PATH,
    KEY_ENV_SET,
    KEY_ENV_UNSET,
    KEY_NET_MODE,
    KEY_NET_ALLOW,
    KEY_NET_DENY,
    KEY_NET_FORWARD,
    KEY_NET_PUBLISH,
    KEY_NET_AUDIT,
    KEY_NET_UPSTREAM,
    KEY_LIST_HOST,
    KEY_FROM_ENV,
    KEY_FROM_FILE,
    KEY_FROM_COMMAND,
    KEY_FROM_LOGIN,
    KEY_REFRESH,
    KEY_URL,
    KEY_METHOD,
    KEY_HEADER,
    KEY_USER,
    KEY_BASE_URL_ENV,
    KEY_PLACEHOLDER,
    KEY_PLACEHOLDER_FILE,
    KEY_PLACEHOLDER_JSON,
    KEY_AUTHORITY_ENV,
    KEY_SETTINGS,
    KEY_URL_SETTING,
    KEY_FROM_SETTING,
    KEY_FROM_ENV_SETTING,
    KEY_PLACEHOLDER_ENV,
    KEY_IMPORT_FROM,
    KEY_IMPORT_BY_MEMBER,
    KEY_IMPORT_SET,
    KEY_LOGIN_COMMAND,
    KEY_LOGIN_FOLDER_ENV,
    KEY_LOGIN_FILE,
    KEY_LOGIN_ACCESS,
    KEY_LOGIN_REFRESH,
    KEY_LOGIN_EXPIRES,
    KEY_LOGIN_KEEP,
    KEY_LOGIN_TOKEN_URL,
    KEY_LOGIN_CLIENT_ID,
    KEY_EXCERPT_FILE,
    KEY_EXCERPT_KEEP,
    KEY_EXCERPT_BY_FOLDER,
    KEY_EXCERPT_BY_KEY,
    KEY_NAMES_FILE,
    KEY_NAMES_COMMAND,
    KEY_NAMES_HELPER,
    KEY_NAMES_WRITABLE,
    KEY_NAMES_PATH,
    KEY_NAMES_SETTINGS,
    KEY_NAMES_IMPORT,
    KEY_NAMES_FOLDER_AFTER,
    KEY_NAMES_VARIABLE,
    KEY_NAMES_HEADER,
    KEY_NAMES_LOGIN,
    KEY_SECRET_PLACE,
    KEY_OPTIONS_WRITE,
    KEY_OPTIONS_FOLDER,
    KEY_OPTIONS_READ,
    KEY_OPTIONS_SCRUBBED,
    KEY_OPTIONS_VALUE,
    KEY_OPTIONS_END,
    KEY_RUNNER,
    KEY_RUNNER_PACKAGE_OPTION,
    KEY_RUNNER_VALUE_OPTION,
    KEY_RUNNER_KEEPS_OPTIONS,
    KEY_AGENT_PROGRAM,
    KEY_AGENT_PACKAGE,
    KEY_AGENT_KEY,
    KEY_NESTING,
    KEY_NESTING_IF,
    KEY_PROC,
    KEY_TIMEOUT,
    KEY_KILL_AFTER,
    KEY_MAX_PROCESSES,
    KEY_MAX_OPEN_FILES,
    KEY_MAX_MEMORY,
    KEY_MAX_CPU,
    KEY_ALLOW_SYSCALL,
    KEY_DENY_SYSCALL,
    KEY_AUDIT_SYSLOG,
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
    enum layer layer;
    const char *file; /* or the flag */
    unsigned line;    /* 0 for a flag or a default */
};

#define BUILT_IN(what) ((struct origin){LAYER_BUILT_IN, (what), 0})
#define BY_DEFAULT BUILT_IN("default")

struct setting {
    enum key key;
    const char *group; /* NAME of [credential NAME], PATH of [file PATH] */
    const char *raw;
    bool literal; /* a flag's value: no variables, no pattern */
    struct origin origin;
    bool account_home; /* ~ is the home in passwd, whatever HOME says */

    /* Filled in when its stage comes. */
    const char *text;    /* NULL for a line that is left out */
    const char *pattern; /* a path rule as a glob, if it is one */
    uint64_t number;     /* a keyword or a limit; for ports, see net/values.h */
    bool optional;       /* written -PATH */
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
/* As in network.mode. */
const char *key_name(struct pool *pool, enum key key);
/* The same with its group, as in credential.NAME.url. */
const char *setting_name(struct pool *pool, const struct setting *setting);
