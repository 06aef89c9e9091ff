/* The table of keys, and finding names in it. */
#include "policy/keys.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

#define LIST KEY_REPEATS
#define RULE (KEY_REPEATS | KEY_GLOBS)

/* clang-format off */
const struct key_info key_table[KEY_COUNT] = {
    [KEY_MATCH_REPO]         = {"match", "repo", parse_name_pattern, STAGE_MATCH, LIST},
    [KEY_MATCH_AGENT]        = {"match", "agent", parse_name_pattern, STAGE_MATCH, LIST},
    [KEY_MATCH_WORKSPACE]    = {"match", "workspace", parse_folder_pattern, STAGE_MATCH, RULE},
    [KEY_MATCH_ARGUMENT]     = {"match", "argument", parse_text, STAGE_MATCH, LIST | KEY_VERBATIM},
    [KEY_MATCH_ENVIRONMENT]  = {"match", "environment", parse_assignment, STAGE_MATCH, LIST | KEY_ASSIGNS},
    [KEY_MATCH_COMMAND]      = {"match", "command", parse_name_pattern, STAGE_MATCH, LIST},
    [KEY_MATCH_GROUP]        = {"match", "group", parse_name_pattern, STAGE_MATCH, LIST},
    [KEY_MATCH_USER]         = {"match", "user", parse_name_pattern, STAGE_MATCH, LIST},
    [KEY_LOCKED]             = {"policy", "locked", parse_switch, STAGE_DATA_ROOT, 0, NARROW_UP},
    [KEY_LOCK]               = {"policy", "lock", parse_by_feature, STAGE_DATA_ROOT, LIST, NARROW_ALWAYS},
    [KEY_DATA_ROOT]          = {"paths", "data-root", parse_path, STAGE_DATA_ROOT},
    [KEY_CACHE_ROOT]         = {"paths", "cache-root", parse_path, STAGE_PLACES},
    [KEY_WORKSPACE]          = {"paths", "workspace", parse_path, STAGE_PLACES},
    [KEY_SYSTEM]             = {"filesystem", "system", parse_path, STAGE_RULES, LIST},
    [KEY_DENY]               = {"filesystem", "deny", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL, NARROW_ALWAYS},
    [KEY_READ]               = {"filesystem", "read", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_WRITE]              = {"filesystem", "write", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_PROTECT]            = {"filesystem", "protect", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL, NARROW_ALWAYS},
    [KEY_WATCH]              = {"filesystem", "watch", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL, NARROW_ALWAYS},
    [KEY_PRIVATE]            = {"filesystem", "private", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_SCRUBBED]           = {"filesystem", "scrubbed", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_EMPTY]              = {"filesystem", "empty", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_EXCEPT]             = {"filesystem", "except", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL, NARROW_ALWAYS},
    [KEY_DEVICE]             = {"filesystem", "device", parse_device, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_COPY]               = {"filesystem", "copy", parse_path, STAGE_RULES, RULE | KEY_OPTIONAL},
    [KEY_LINK]               = {"filesystem", "link", parse_by_feature, STAGE_RULES, LIST},
    [KEY_PREPEND]            = {"filesystem", "prepend", parse_by_feature, STAGE_RULES, LIST},
    [KEY_PROGRAMS]           = {"filesystem", "programs", parse_switch, STAGE_RULES, 0, NARROW_DOWN, "no"},
    [KEY_ABOVE]              = {"filesystem", "above", parse_relative, STAGE_RULES, LIST},
    [KEY_SCRUBBED_ABOVE]     = {"filesystem", "scrubbed-above", parse_relative, STAGE_RULES, LIST},
    [KEY_TMP_SIZE]           = {"filesystem", "tmp-size", parse_room, STAGE_RULES, 0, NARROW_DOWN, "off"},
    [KEY_TOOLCHAIN_MARK]     = {"toolchain", "mark", parse_relative, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_TOOLCHAIN_SCRUBBED] = {"toolchain", "scrubbed", parse_relative, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_TOOLCHAIN_CACHE]    = {"toolchain", "cache", parse_relative, STAGE_RULES, LIST | KEY_GROUPED, NARROW_ALWAYS},
    [KEY_FILE_LINE]          = {"file", "line", parse_text, STAGE_FILES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_CACHE_MODE]         = {"cache", "mode", parse_keyword, STAGE_PLACES, 0, NARROW_UP, "keep", "keep|throwaway"},
    [KEY_CACHE_SCOPE]        = {"cache", "scope", parse_keyword, STAGE_PLACES, 0, NARROW_UP, "repo", "repo|agent"},
    [KEY_CACHE_FALLBACK]     = {"cache", "fallback", parse_switch, STAGE_PLACES, 0, NARROW_DOWN, "yes"},
    [KEY_CACHE_ENV]          = {"cache", "env", parse_by_feature, STAGE_PLACES, LIST | KEY_ASSIGNS},
    [KEY_CACHE_OVERRIDE]     = {"cache", "override", parse_variable, STAGE_PLACES, LIST},
    [KEY_CACHE_ALIAS]        = {"cache", "alias", parse_by_feature, STAGE_RULES, LIST | KEY_ASSIGNS},
    [KEY_CACHE_SETTINGS]     = {"cache", "settings", parse_path, STAGE_RULES, LIST},
    [KEY_CACHE_FROM_HOST]    = {"cache", "from-host", parse_switch, STAGE_PLACES, 0, NARROW_DOWN, "no"},
    [KEY_CACHE_CONTENT]      = {"cache", "content", parse_by_feature, STAGE_RULES, LIST},
    [KEY_CACHE_WITHHOLD]     = {"cache", "withhold", parse_by_feature, STAGE_PLACES, LIST, NARROW_ALWAYS},
    [KEY_CACHE_REMAKABLE]    = {"cache", "remakable", parse_path, STAGE_PLACES, LIST},
    [KEY_CACHE_HOST]         = {"cache", "host", parse_path, STAGE_RULES, RULE, NARROW_ALWAYS},
    [KEY_CACHE_INSTALLED]    = {"cache", "installed", parse_path, STAGE_RULES, RULE},
    [KEY_CACHE_PATH]         = {"cache", "path", parse_by_feature, STAGE_PLACES, LIST},
    [KEY_CACHE_TEMP]         = {"cache", "temp", parse_by_feature, STAGE_PLACES, LIST},
    [KEY_CACHE_MAX_IDLE]     = {"cache", "max-idle", parse_age, STAGE_PLACES, 0, NARROW_DOWN, "30d"},
    [KEY_CACHE_MAX_TEMP_AGE] = {"cache", "max-temp-age", parse_age, STAGE_PLACES, 0, NARROW_DOWN, "7d"},
    [KEY_CACHE_MAX_SIZE]     = {"cache", "max-size", parse_room, STAGE_PLACES, 0, NARROW_DOWN, "off"},
    [KEY_HOME_SCOPE]         = {"home", "scope", parse_keyword, STAGE_PLACES, 0, NARROW_UP, "repo", "repo|agent|run"},
    [KEY_HOME_SKELETON]      = {"home", "skeleton", parse_path, STAGE_RULES},
    [KEY_HOME_FROM_PASSWD]   = {"home", "from-passwd", parse_relative, STAGE_RULES, LIST},
    [KEY_HOME_LOGIN]         = {"home", "login", parse_by_feature, STAGE_RULES, LIST | KEY_VERBATIM, NARROW_ALWAYS},
    [KEY_DRAFT]              = {"draft", "name", parse_draft_name, STAGE_RULES, 0, NARROW_ALWAYS},
    [KEY_DRAFT_CONVERSATIONS] = {"draft", "conversations", parse_path, STAGE_RULES, LIST, NARROW_ALWAYS},
    [KEY_GIT_PROTECT]        = {"git", "protect", parse_switch, STAGE_RULES, 0, NARROW_UP, "yes"},
    [KEY_ENV_KEEP]           = {"environment", "keep", parse_variable_pattern, STAGE_RULES, LIST | KEY_SECRET, NARROW_ALWAYS},
    [KEY_ENV_KEEP_PATH]      = {"environment", "keep-path", parse_variable, STAGE_RULES, LIST},
    [KEY_ENV_SET]            = {"environment", "set", parse_assignment, STAGE_RULES, LIST | KEY_ASSIGNS | KEY_SECRET, NARROW_ALWAYS},
    [KEY_ENV_UNSET]          = {"environment", "unset", parse_variable_pattern, STAGE_RULES, LIST, NARROW_ALWAYS},
    [KEY_NET_MODE]           = {"network", "mode", parse_keyword, STAGE_RULES, 0, NARROW_DOWN, NULL, "none|allowlist|public|host"},
    [KEY_NET_ALLOW]          = {"network", "allow", parse_by_feature, STAGE_RULES, LIST},
    [KEY_NET_DENY]           = {"network", "deny", parse_by_feature, STAGE_RULES, LIST, NARROW_ALWAYS},
    [KEY_NET_FORWARD]        = {"network", "forward", parse_by_feature, STAGE_RULES, LIST},
    [KEY_NET_PUBLISH]        = {"network", "publish", parse_by_feature, STAGE_RULES, LIST},
    [KEY_NET_AUDIT]          = {"network", "audit", parse_switch, STAGE_RULES, 0, NARROW_DOWN, "no"},
    [KEY_NET_UPSTREAM]       = {"network", "upstream", parse_by_feature, STAGE_RULES, KEY_SECRET},
    [KEY_LIST_HOST]          = {"hosts", "host", parse_by_feature, STAGE_RULES, LIST | KEY_GROUPED, NARROW_ALWAYS},
    [KEY_FROM_ENV]           = {"credential", "from-env", parse_variable, STAGE_RULES, KEY_GROUPED | KEY_SECRET},
    [KEY_FROM_FILE]          = {"credential", "from-file", parse_path, STAGE_RULES, KEY_GROUPED | KEY_SECRET},
    [KEY_FROM_COMMAND]       = {"credential", "from-command", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_SECRET | KEY_VERBATIM},
    [KEY_FROM_LOGIN]         = {"credential", "from-login", parse_by_feature, STAGE_RULES, KEY_GROUPED},
    [KEY_REFRESH]            = {"credential", "refresh", parse_age, STAGE_RULES, KEY_GROUPED},
    [KEY_URL]                = {"credential", "url", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_SECRET},
    [KEY_METHOD]             = {"credential", "method", parse_keyword, STAGE_RULES, LIST | KEY_GROUPED, .keywords = "GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS|QUERY"},
    [KEY_HEADER]             = {"credential", "header", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_SECRET},
    [KEY_USER]               = {"credential", "user", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_SECRET},
    [KEY_BASE_URL_ENV]       = {"credential", "base-url-env", parse_variable, STAGE_RULES, KEY_GROUPED},
    [KEY_PLACEHOLDER]        = {"credential", "placeholder", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_SECRET},
    [KEY_PLACEHOLDER_ENV]    = {"credential", "placeholder-env", parse_variable, STAGE_RULES, KEY_GROUPED},
    [KEY_IMPORT_FROM]        = {"import", "from", parse_path, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_IMPORT_BY_MEMBER]   = {"import", "by-member", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_IMPORT_SET]         = {"import", "set", parse_assignment, STAGE_RULES, LIST | KEY_GROUPED | KEY_ASSIGNS | KEY_SECRET},
    [KEY_PLACEHOLDER_FILE]   = {"credential", "placeholder-file", parse_path, STAGE_RULES, KEY_GROUPED},
    [KEY_PLACEHOLDER_JSON]   = {"credential", "placeholder-json", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_VERBATIM},
    [KEY_AUTHORITY_ENV]      = {"credential", "authority-env", parse_variable, STAGE_RULES, KEY_GROUPED},
    [KEY_SETTINGS]           = {"credential", "settings", parse_path, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_URL_SETTING]        = {"credential", "url-setting", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_FROM_SETTING]       = {"credential", "from-setting", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_FROM_ENV_SETTING]   = {"credential", "from-env-setting", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_COMMAND]      = {"login", "command", parse_by_feature, STAGE_RULES, KEY_GROUPED | KEY_VERBATIM},
    [KEY_LOGIN_FOLDER_ENV]   = {"login", "folder-env", parse_variable, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_FILE]         = {"login", "file", parse_relative, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_ACCESS]       = {"login", "access-token", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_REFRESH]      = {"login", "refresh-token", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_EXPIRES]      = {"login", "expires", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_KEEP]         = {"login", "keep", parse_text, STAGE_RULES, KEY_GROUPED | LIST},
    [KEY_LOGIN_TOKEN_URL]    = {"login", "token-url", parse_by_feature, STAGE_RULES, KEY_GROUPED},
    [KEY_LOGIN_CLIENT_ID]    = {"login", "client-id", parse_text, STAGE_RULES, KEY_GROUPED},
    [KEY_EXCERPT_FILE]       = {"excerpt", "file", parse_path, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_EXCERPT_KEEP]       = {"excerpt", "keep", parse_text, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_EXCERPT_BY_FOLDER]  = {"excerpt", "by-folder", parse_text, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_EXCERPT_BY_KEY]     = {"excerpt", "by-key", parse_text, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_NAMES_FILE]         = {"names", "file", parse_by_feature, STAGE_RULES, LIST | KEY_GROUPED},
    [KEY_NAMES_COMMAND]      = {"names", "command", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_HELPER]       = {"names", "helper", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_WRITABLE]     = {"names", "writable", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_PATH]         = {"names", "path", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_SETTINGS]     = {"names", "settings", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_IMPORT]       = {"names", "import", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_FOLDER_AFTER] = {"names", "folder-after", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_VARIABLE]     = {"names", "variable", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_HEADER]       = {"names", "header", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_NAMES_LOGIN]        = {"names", "login", parse_text, STAGE_RULES, LIST | KEY_GROUPED | KEY_VERBATIM},
    [KEY_SECRET_PLACE]       = {"filesystem", "secret", parse_by_feature, STAGE_RULES, LIST, NARROW_ALWAYS},
    [KEY_OPTIONS_WRITE]      = {"options", "write", parse_by_feature, STAGE_PLACES, LIST | KEY_GROUPED},
    [KEY_OPTIONS_FOLDER]     = {"options", "folder", parse_by_feature, STAGE_PLACES, LIST | KEY_GROUPED},
    [KEY_OPTIONS_READ]       = {"options", "read", parse_by_feature, STAGE_PLACES, LIST | KEY_GROUPED},
    [KEY_OPTIONS_SCRUBBED]   = {"options", "scrubbed", parse_by_feature, STAGE_PLACES, LIST | KEY_GROUPED},
    [KEY_OPTIONS_VALUE]      = {"options", "value", parse_by_feature, STAGE_PLACES, LIST | KEY_GROUPED},
    [KEY_OPTIONS_END]        = {"options", "end", parse_text, STAGE_PLACES, LIST | KEY_GROUPED},
    [KEY_RUNNER]             = {"runners", "command", parse_text, STAGE_MATCH, LIST},
    [KEY_RUNNER_PACKAGE_OPTION] = {"runners", "package-option", parse_text, STAGE_MATCH, LIST},
    [KEY_RUNNER_VALUE_OPTION] = {"runners", "value-option", parse_text, STAGE_MATCH, LIST},
    [KEY_RUNNER_KEEPS_OPTIONS] = {"runners", "keeps-options", parse_text, STAGE_MATCH, LIST},
    [KEY_AGENT_PROGRAM]      = {"agent", "program", parse_text, STAGE_MATCH, LIST | KEY_GROUPED},
    [KEY_AGENT_PACKAGE]      = {"agent", "package", parse_text, STAGE_MATCH, LIST | KEY_GROUPED},
    [KEY_AGENT_KEY]          = {"agent", "key", parse_variable, STAGE_MATCH, LIST | KEY_GROUPED},
    [KEY_NESTING]            = {"process", "nesting", parse_keyword, STAGE_RULES, 0, NARROW_DOWN, "no", "no|user|yes"},
    [KEY_NESTING_IF]         = {"process", "nesting-if", parse_by_feature, STAGE_RULES, LIST | KEY_ASSIGNS},
    [KEY_PROC]               = {"process", "proc", parse_keyword, STAGE_RULES, 0, NARROW_DOWN, "private", "private|host"},
    [KEY_TIMEOUT]            = {"process", "timeout", parse_timeout, STAGE_RULES, 0, NARROW_DOWN, "off"},
    [KEY_KILL_AFTER]         = {"process", "kill-after", parse_grace, STAGE_RULES, 0, NARROW_DOWN, "3s"},
    [KEY_MAX_PROCESSES]      = {"process", "max-processes", parse_amount, STAGE_RULES, 0, NARROW_DOWN, "off"},
    [KEY_MAX_OPEN_FILES]     = {"process", "max-open-files", parse_amount, STAGE_RULES, 0, NARROW_DOWN, "off"},
    [KEY_MAX_MEMORY]         = {"process", "max-memory", parse_room, STAGE_RULES, 0, NARROW_DOWN, "off"},
    [KEY_MAX_CPU]            = {"process", "max-cpu", parse_by_feature, STAGE_RULES, 0, NARROW_DOWN, "off"},
    [KEY_ALLOW_SYSCALL]      = {"process", "allow-syscall", parse_syscall, STAGE_RULES, LIST},
    [KEY_DENY_SYSCALL]       = {"process", "deny-syscall", parse_syscall, STAGE_RULES, LIST, NARROW_ALWAYS},
    [KEY_AUDIT_SYSLOG]       = {"audit", "syslog", parse_keyword, STAGE_RULES, 0, NARROW_UP, "no", "no|yes|required"},
};
/* clang-format on */

static char *plain_spelling(struct pool *pool, const char *name, size_t length)
{
    char *plain = pool_strndup(pool, name, length);
    for (char *c = plain; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    return plain;
}

static const char *suggestion(struct pool *pool, const char *word, const strings *names)
{
    const char *nearest = text_nearest(word, names);
    return nearest ? pool_printf(pool, "did you mean '%s'?", nearest)
                   : pool_printf(pool, "choose from %s", text_join(pool, names, ", "));
}

static int parse_group(struct pool *pool, const struct key_info *key, char *group,
                       struct section *out, struct error *err)
{
    size_t length = strlen(group);
    if (length >= 2 && *group == '"' && group[length - 1] == '"') {
        group[length - 1] = '\0';
        group++;
    }
    bool is_file = key == &key_table[KEY_FILE_LINE];
    if (!(key->flags & KEY_GROUPED) && *group)
        return fail(err, "[%s] takes no name; remove '%s'", key->section, group);
    const char *path = group + (*group == '-');
    if (is_file && !after_prefix(path, "${") && !after_prefix(path, "~/") &&
        (*path != '/' || !path_stays_below(path + 1)))
        return fail(err, "write [file PATH], with an absolute path");
    if ((key->flags & KEY_GROUPED) && !is_file && !name_is_valid(group))
        return fail(err, "write [%s NAME], with letters, digits, '.', '_' and '-'", key->section);
    *out = (struct section){key->section, *group ? group : NULL};
    if (is_file && *group == '/')
        out->group = path_clean(pool, group);
    return 0;
}

int section_find(struct pool *pool, const char *header, struct section *out, struct error *err)
{
    header += strspn(header, " \t");
    size_t length = strcspn(header, " \t.");
    const char *name = plain_spelling(pool, header, length);
    char *group = text_trim(pool_strdup(pool, header + length + (header[length] ? 1 : 0)));
    array_each (key, key_table)
        if (same(key->section, name))
            return parse_group(pool, key, group, out, err);

    strings names = {0};
    array_each (key, key_table)
        if (!strings_contain(&names, key->section))
            vec_push(pool, &names, key->section);
    return fail(err, "unknown section [%.200s]; %s", header, suggestion(pool, name, &names));
}

int key_find(const char *section, const char *name, enum key *out, struct error *err)
{
    AUTO_POOL struct pool scratch = {0};
    const char *plain = plain_spelling(&scratch, name, strlen(name));
    strings names = {0}, elsewhere = {0};
    array_each (key, key_table)
        if (same(key->name, plain) && same(key->section, section)) {
            *out = (enum key)(key - key_table);
            return 0;
        }
    array_each (key, key_table) {
        if (same(key->section, section))
            vec_push(&scratch, &names, key->name);
        if (same(key->name, plain))
            vec_push(&scratch, &elsewhere, key->section);
    }
    if (elsewhere.count)
        return fail(err, "unknown key '%.200s' in [%s]; it belongs in [%s]", name, section,
                    text_join(&scratch, &elsewhere, "] or ["));
    return fail(err, "unknown key '%.200s' in [%s]; %s", name, section,
                suggestion(&scratch, plain, &names));
}

const char *origin_text(struct pool *pool, const struct origin *origin)
{
    return origin->line ? pool_printf(pool, "%s:%u", origin->file, origin->line) : origin->file;
}

const char *key_name(struct pool *pool, enum key key)
{
    return pool_printf(pool, "%s.%s", key_table[key].section, key_table[key].name);
}

const char *setting_name(struct pool *pool, const struct setting *setting)
{
    const struct key_info *key = &key_table[setting->key];
    return setting->group ? pool_printf(pool, "%s.%s.%s", key->section, setting->group, key->name)
                          : key_name(pool, setting->key);
}
