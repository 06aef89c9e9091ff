/* Decides what becomes of each entry. A name is never altered, so one that holds a secret takes its
 * entry with it. A value stays or goes whole, but for parts of URLs and words of command lines. */
#include <sys/param.h>

#include "scrub/scrubber.h"

/* The place so many levels further out, or the file itself. */
static const struct place *above(const struct place *place, unsigned levels)
{
    return levels && place->outer ? above(place->outer, levels - 1) : place;
}

static bool is_in(const struct place *place, const char *folded)
{
    return same(above(place, 1)->folded, folded);
}

static bool table_holds(const struct place *place, enum trait members)
{
    return above(place, 1)->traits & members;
}

/* The traits of the option that stands before an item of a list, such as -H or --token. */
static unsigned option_traits(const struct scrubber *s, const struct place *place)
{
    const char *option = place->previous && *place->previous == '-' ? place->previous : NULL;
    return !option              ? 0
           : same(option, "-H") ? NAME_HEADERS
           : same(option, "-e") ? NAME_VARIABLES
                                : name_traits(s->policy, option, ~(unsigned)NAME_SECRET_PART);
}

/* An MCP server may be called anything, so a server named "registry" is not a registry. */
static bool is_registry(const struct place *place)
{
    if (same(place->name, "url") && place->outer)
        return !table_holds(place->outer, NAME_SERVERS) && is_registry(place->outer);
    return (place->traits & NAME_REGISTRY) || table_holds(place, NAME_REGISTRIES);
}

static bool holds_secret_name(struct scrubber *s, const struct place *place)
{
    const char *name = place->name;
    unsigned flags = SCAN_NAME | (strpbrk(name, " =\"") ? 0 : SCAN_IDS) |
                     (is_registry(place) ? SCAN_REGISTRY : 0);
    if (is_in(place, "includeif") || is_in(place, "credential"))
        flags |= SCAN_PATTERN;
    if (is_in(place, "includeif") && strchr(name, ':'))
        name = strchr(after_prefix(name, "hasconfig:remote.*.url:") ? name + 10 : name, ':') + 1;
    if (after_prefix(name, "//")) {
        name = pool_printf(s->pool, "https:%s", name);
        flags |= SCAN_REGISTRY;
    }
    return !same(scrub_scan(s, name, flags).left, name);
}

/* The guard for a place's members. A project or a server that is named auth is no secret. */
static enum guard guard_within(const struct place *place)
{
    if (*place->name == '/' && table_holds(place, NAME_FOLDER_TABLES))
        return place->guard;
    if (place->traits & (NAME_SECRET | NAME_HEADERS))
        return GUARD_ALL;
    if ((place->traits & NAME_VARIABLES) &&
        (!place->guard || same(above(place, 2)->folded, "mcp") ||
         same(above(place, 2)->folded, "mcpservers")))
        return GUARD_VARIABLES;
    return place->guard;
}

/* The dotted names that lead to a place. One that is a secret itself shows as stars. */
struct spelling {
    char text[512];
    size_t size;
};

static const char *spell(const struct place *place, struct spelling *out)
{
    const char *name = place->name_is_secret ? "***" : place->name;
    if (place->depth > 1)
        spell(place->outer, out);
    if (place->depth > 1 && out->size < sizeof(out->text) - 1)
        out->text[out->size++] = '.';
    size_t length = strnlen(name, MIN(200, sizeof(out->text) - 1 - out->size));
    memcpy(out->text + out->size, name, length);
    out->size += length;
    return out->text;
}

/* A variable may be a table, as in NAME = { value = ... }. */
static bool is_variables_value(const struct place *place)
{
    return same(place->name, "value") && place->outer->guard == GUARD_VARIABLES;
}

struct place *place_within(struct scrubber *s, struct pool *pool, const struct place *outer,
                           const char *name)
{
    struct place *place = pool_alloc(pool, sizeof(*place));
    *place = (struct place){name,
                            "",
                            outer,
                            .depth = outer->depth + 1,
                            .guard = outer->inner_guard,
                            .permission = outer->permission};
    if (place->depth >= DEPTH_LIMIT)
        scrub_give_up(s, "it is nested too deeply");
    if (strlen(name) > WORD_LIMIT)
        scrub_give_up(s, "it holds a name of more than 8,192 bytes");
    if (s->choose_value || s->problem)
        return place;
    place->folded = name_folded(pool, name);
    place->traits =
        member_traits(s->policy, outer->folded, name,
                      place->guard == GUARD_VARIABLES ? ~0U : ~(unsigned)NAME_SECRET_PART);
    place->inner_guard = guard_within(place);
    place->name_is_secret = holds_secret_name(s, place);
    place->within_secret = place->name_is_secret || outer->within_secret;
    place->goes = place->within_secret || outer->goes ||
                  (s->known_spoiled.count &&
                   sorted_contain(&s->known_spoiled, spell(place, &(struct spelling){0})));
    place->judged_by = is_variables_value(place) ? outer->traits : place->traits;
    /* A user's signing key only names a key. */
    if (same(name, "signingkey") || (is_in(place, "user") && same(place->folded, "signingkey")))
        place->judged_by = NAME_KEY_ID;
    return place;
}

static void note_removal(struct scrubber *s, const struct place *place, const char *warning)
{
    const char *name = spell(place, &(struct spelling){0});
    bool repeats = s->removed.count && same(*vec_last(&s->removed), name);
    vec_push(s->pool, &s->removed, repeats ? *vec_last(&s->removed) : pool_strdup(s->pool, name));
    if (warning)
        vec_push(s->pool, &s->warnings, pool_printf(s->pool, "%s %s", name, warning));
}

/* A rule that restricts protects the user, so a guess is not enough to take it away. */
static bool rule_stays(struct scrubber *s, const struct place *place, enum permission permission,
                       const char *rule)
{
    bool goes = permission == RULE_ALLOWS &&
                (!same(scrub_scan(s, rule, 0).left, rule) || strstr(rule, "PRIVATE KEY"));
    for (const char *word = rule; *word && !goes; word += strcspn(word, WORD)) {
        goes = is_known_token(word, strspn(word, WORD)) || after_prefix(word, "KEY-----\n");
        word += strspn(word, WORD);
    }
    if (goes)
        note_removal(s, place,
                     permission == RULE_ALLOWS
                         ? NULL
                         : "loses a rule inside, because the rule holds a token");
    return !goes;
}

bool scrub_entry(struct scrubber *s, struct place *place)
{
    if (s->choose_value)
        return !s->choose_entry || s->choose_entry(s, place);
    /* In or just below a NAME_RULE_NAMES table, the name is a rule and the value its verdict. */
    if ((table_holds(place, NAME_RULE_NAMES) || table_holds(place->outer, NAME_RULE_NAMES)) &&
        !place->outer->goes && starts_with_any(s->at, "\"allow\" \"ask\" \"deny\"")) {
        place->permission = after_prefix(s->at, "\"allow") ? RULE_ALLOWS : RULE_RESTRICTS;
        return rule_stays(s, place->outer, place->permission, place->name);
    }
    if (place->goes)
        note_removal(s, place,
                     place->within_secret ? "is left out, because its name seems to hold a secret"
                                          : NULL);
    return !place->goes;
}

enum permission permission_at(const struct place *place)
{
    if ((place->traits & NAME_CONDITION) && same(place->name, place->folded))
        return RULE_RESTRICTS;
    if (place->permission || !place->previous || place->guard)
        return place->permission;
    if (place->traits & NAME_RESTRICTS)
        return RULE_RESTRICTS;
    return place->traits & NAME_ALLOWS ? RULE_ALLOWS : NOT_A_RULE;
}

/* Users name tools and aliases, so a tool called 1password or an alias "keys" is no secret. */
static bool is_version_or_alias(const struct place *place, const char *value)
{
    if (table_holds(place, NAME_FOLDER_VALUES))
        return *place->name == '/';
    if (table_holds(place, NAME_VERSIONS))
        return same(value, "latest") || (strlen(value) < 12 && !value[strspn(value, DIGITS ".")]);
    return is_in(place, "alias") && (*value == '!' || strstr(value, " -"));
}

static bool names_variable(const struct place *place, const char *value)
{
    return table_holds(place, NAME_VARIABLE_NAMES) && strspn(value, LETTERS "_") &&
           !value[strspn(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS)] &&
           !looks_random(value, strlen(value), 12, false);
}

/* Whether the whole value must go: by its name, by the option before it, or as `echo KEY`. */
static bool is_secret_whole(const struct place *place, unsigned option, const char *value)
{
    const char *before = place->previous ? place->previous : "";
    if (names_variable(place, value))
        return false;
    bool is_login = (same(before, "-u") || same(before, "--user")) && strchr(value, ':') &&
                    !strstr(value, "://");
    if (*value != '-' && !before[strspn(before, WORD)] &&
        (is_login || must_go(option, GUARD_NONE, value)))
        return true;
    return (must_go(place->judged_by, place->guard, value) && !is_version_or_alias(place, value)) ||
           ((place->judged_by & NAME_KEY_COMMAND) && starts_with_any(value, "echo printf") &&
            !strchr(value, '$')) ||
           strstr(value, "PRIVATE KEY");
}

/* If an item sets a variable or a header to a secret, returns its NAME= or NAME:, else NULL. */
static const char *emptied_item(const struct scrubber *s, unsigned traits, const char *item)
{
    size_t length = strspn(item, WORD);
    if (!(traits & (NAME_HEADERS | NAME_VARIABLES)) || !strspn(item + length, "=:") ||
        !must_go(name_traits(s->policy, pool_strndup(s->pool, item, length), ~0U),
                 traits & NAME_HEADERS ? GUARD_ALL : GUARD_VARIABLES,
                 item + length + 1 + strspn(item + length + 1, " ")))
        return NULL;
    return pool_strndup(s->pool, item, length + 1);
}

/* Prose and connection strings have words too, but neither options nor a command's name. A text
 * such as Bash(...) is a permission rule, wherever it stands. */
static bool is_command_line(const struct place *place, const char *value)
{
    if (*value >= 'A' && *value <= 'Z' && value[strspn(value, LETTERS)] == '(')
        return false;
    for (const char *dash = value; (dash = strchr(dash, '-')); dash++)
        if ((dash == value || dash[-1] == ' ') && strspn(dash + 1, LETTERS "-"))
            return true;
    bool assigns = value[strspn(value, WORD)] == '=' && !strchr(value, ';');
    if (!strpbrk(value, SPACE) ? !assigns : place->previous && strspn(value, "{["))
        return false;
    return *value == '!' || table_holds(place, NAME_COMMANDS) || (place->traits & NAME_COMMAND);
}

const char *scrub_value(struct scrubber *s, const struct place *place, const char *value)
{
    if (s->choose_value)
        return s->problem ? value : s->choose_value(s, place, value);
    if (permission_at(place))
        return rule_stays(s, place, permission_at(place), value) ? value : NULL;
    unsigned option = option_traits(s, place);
    bool goes = is_secret_whole(place, option, value);
    bool in_registry = is_registry(place) || (option & NAME_REGISTRY);
    bool is_commit = (place->traits & NAME_COMMIT) && !value[strspn(value, DIGITS "abcdef")];
    if (!goes && !place->guard && (is_commit || (place->judged_by & NAME_KEY_ID)))
        return value;
    struct scan_result found = {place->previous ? emptied_item(s, place->traits | option, value)
                                                : NULL};
    if (!found.left && (!goes || after_prefix(value, "http")))
        found = scrub_scan(s, value,
                           (in_registry ? SCAN_REGISTRY : 0) |
                               (is_in(place, "alias") && *value != '!' ? SCAN_GIT : 0));
    if (goes && after_prefix(place->name, "//") && !place->previous)
        vec_push(s->pool, &s->hosts,
                 pool_strndup(s->pool, place->name + 2, strcspn(place->name + 2, "/")));
    else
        s->hostless |= goes;
    if (goes || (found.word_went && !(*found.left && is_command_line(place, value)))) {
        /* Without its setting, a package manager would turn to the public registry. */
        found.left = in_registry && strchr(value, '/') ? "https://" NO_REGISTRY : NULL;
        found.warning = found.left ? REGISTRY_FAILS : found.warning;
    }
    if (!found.left && place->outer && is_variables_value(place))
        vec_push(s->pool, &s->spoiled,
                 pool_strdup(s->pool, spell(place->outer, &(struct spelling){0})));
    if (!found.left || !same(found.left, value))
        note_removal(s, place, found.warning);
    return found.left;
}
