/* What a name or a single word tells: whether it is a secret's, a registry's, or plain. */
#include <ctype.h>

#include "scrub/scrubber.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum where {
    AT_START,
    AT_END,
    ANYWHERE,
    WHOLE,
};

static const struct trait_words {
    enum trait trait;
    enum where where;
    const char *words;
} trait_table[] = {
    {NAME_SECRET, ANYWHERE,
     "token secret passw passphrase credential apikey accesskey privatekey cookie bearer auth "
     "extraheader webhook"},
    {NAME_SECRET, AT_END, "key keys pass pwd psw pw pat otp jwt dsn sig signature value"},
    {NAME_HARMLESS, AT_END,
     "registry index url uri endpoint host hosts port proxy file path paths dir home helper "
     "provider providers command cmd args type method mode model region level env envvar store "
     "format version timeout accept flags editor pager shell profile target protocol"},
    {NAME_COUNT, AT_END, "tokens limit budget ms ttl"},
    {NAME_REGISTRY, WHOLE, "index"},
    {NAME_REGISTRY, AT_END, "registry mirror repository"},
    {NAME_COMMAND, AT_END, "command commands cmd args helper run script bash"},
    {NAME_COMMIT, AT_END, "commitsha"},
    {NAME_NEEDED, WHOLE, "value url command prompt"},
    {NAME_ALLOWS, WHOLE, "allow allowed"},
    {NAME_RESTRICTS, WHOLE, "deny ask"},
    {NAME_VARIABLES, AT_END, "env envs envvars environment"},
    {NAME_HEADERS, AT_END, "header headers params"},
    {NAME_REGISTRIES, WHOLE, "registries"},
    {NAME_SERVERS, WHOLE, "mcp mcpservers servers"},
    {NAME_COMMANDS, WHOLE, "alias scripts tasks"},
};

/* Each name is compared with some 200 words, so one byte is checked before any call. */
static bool has_word(const char *text, size_t size, enum where where, const char *list)
{
    for (const char *word = list, *end = list; *end; word = end + 1) {
        size_t n = (size_t)((end = strchrnul(word, ' ')) - word);
        if (where == AT_START   ? (*text | ' ') == *word && strncasecmp(text, word, n) == 0
            : n > size          ? false
            : where == ANYWHERE ? memmem(text, size, word, n) != NULL
                                : (where == AT_END || size == n) && text[size - n] == *word &&
                                      memcmp(text + size - n, word, n) == 0)
            return true;
    }
    return false;
}

/* The end of a name, as its letters and digits in lower case. */
struct folded {
    char text[128];
    size_t size;
};

static struct folded fold(const char *name)
{
    struct folded out = {0};
    size_t length = strlen(name), room = sizeof(out.text) - 1;
    for (size_t i = length < room ? 0 : length - room; i < length; i++)
        if (isalnum((unsigned char)name[i]))
            out.text[out.size++] = (char)tolower((unsigned char)name[i]);
    return out;
}

const char *name_folded(struct pool *pool, const char *name)
{
    return pool_strdup(pool, fold(name).text);
}

bool name_is(const char *name, const char *list)
{
    struct folded folded = fold(name);
    return has_word(folded.text, folded.size, WHOLE, list);
}

bool name_ends_with(const char *name, const char *list)
{
    struct folded folded = fold(name);
    return has_word(folded.text, folded.size, AT_END, list);
}

bool starts_with_any(const char *text, const char *list)
{
    return has_word(text, 0, AT_START, list);
}

static bool has_secret_part(const struct policy *policy, const char *name)
{
    AUTO_POOL struct pool pool = {0};
    strings parts = text_split(&pool, name, '_');
    vec_each (part, &parts)
        if (name_traits(policy, *part, NAME_SECRET) ||
            name_is(*part, "pin passcode salt phrase mnemonic creds"))
            return true;
    return false;
}

/* The length of a name without the "url" that may end a registry's, which adds nothing. */
static size_t telling_size(const char *folded, size_t size, unsigned trait)
{
    return size - (trait == NAME_REGISTRY && has_suffix(folded, "url") ? strlen("url") : 0);
}

/* The traits that names.kind gives. */
static unsigned stated_traits(const struct policy *policy, const char *table, const char *name,
                              const struct folded *folded, unsigned wanted)
{
    char path[2 * sizeof(folded->text) + 1] = "/";
    size_t size = (size_t)(stpcpy(stpcpy(stpcpy(path + 1, table), "/"), folded->text) - path);
    bool in_capitals = isupper((unsigned char)*name);
    unsigned traits = 0;
    setting_each (line, policy, KEY_NAMES_KIND) {
        unsigned trait = (1U << line->number) & wanted;
        const char *words = trait ? strchr(line->text, ' ') + 1 : NULL;
        if (words && (has_word(path, telling_size(path, size, trait), AT_END, words) ||
                      (in_capitals && has_word(name, strlen(name), WHOLE, words))))
            traits |= trait;
    }
    return traits;
}

unsigned member_traits(const struct policy *policy, const char *table, const char *name,
                       unsigned wanted)
{
    /* A key may begin with the server that it is for, as in //host/:_password. */
    struct folded all = fold(name), key = after_prefix(name, "//") && strchr(name, ':')
                                              ? fold(strrchr(name, ':'))
                                              : all;
    char *author = strstr(key.text, "author");
    if (author && !after_prefix(author, "authoriz"))
        *author = '-';
    unsigned stated = policy ? stated_traits(policy, table, name, &all, wanted | NAME_HARMLESS) : 0;
    unsigned traits = stated;
    if ((wanted & NAME_SECRET_PART) && has_secret_part(policy, name))
        traits |= NAME_SECRET_PART;
    array_each (row, trait_table) {
        const struct folded *in = row->trait == NAME_SECRET ? &key : &all;
        if (((wanted | NAME_HARMLESS) & row->trait) &&
            has_word(in->text, telling_size(in->text, in->size, row->trait), row->where,
                     row->words))
            traits |= row->trait;
    }
    if (has_word(name, strlen(name), WHOLE, "id name username CC CXX TZ LANG LC_ALL LC_CTYPE TERM"))
        traits |= NAME_HARMLESS;
    /* git's signingkey names a key, whereas another tool's signingKey may hold one. */
    if (*name == '@' || same(name, "signingkey") ||
        has_word(all.text, all.size, AT_END, "compat bypass hotkey") ||
        ((traits & NAME_HARMLESS) && !strstr(key.text, "webhook")))
        traits &= ~(unsigned)NAME_SECRET;
    /* A name that the policy calls secret stays so, however harmless it looks. */
    return (traits | stated) & wanted;
}

unsigned name_traits(const struct policy *policy, const char *name, unsigned wanted)
{
    return member_traits(policy, "", name, wanted);
}

size_t reference_length(const char *text)
{
    if (text[0] == '$' && (isupper((unsigned char)text[1]) || text[1] == '_'))
        return 1 + strspn(text + 1, UPPER DIGITS "_");
    const char *name = after_prefix(text, "${");
    const char *tagged = name ? name - 1 : text;
    if (starts_with_any(tagged, "{env: {input: {file:"))
        name = strchr(tagged, ':') + 1;
    const char *end = name ? name + strspn(name, WORD "./~?") : NULL;
    return end && *end == '}' ? (size_t)(end - text) + 1 : 0;
}

size_t scheme_length(const char *value)
{
    size_t length = strspn(value, LETTERS);
    return value[length] == ' ' && starts_with_any(value, "bearer basic token") && length <= 6
               ? length + strspn(value + length, " ")
               : 0;
}

bool tells_nothing(unsigned traits, const char *value)
{
    const char *rest = value + scheme_length(value);
    while (reference_length(rest))
        rest += reference_length(rest) + (rest[reference_length(rest)] == ':' ? 1 : 0);
    return !rest[strspn(rest, "*")] || same(value, "crewrt-placeholder") ||
           (!value[strspn(value, LETTERS DIGITS)] &&
            name_is(value, "true false null yes no on off 0 1")) ||
           (!value[strspn(value, DIGITS "_.")] && (traits & NAME_COUNT));
}

static size_t plain_word_length(const char *text)
{
    size_t capitals = strspn(text, UPPER);
    return capitals > 1 ? capitals : capitals + strspn(text + capitals, LOWER);
}

/* Flags, a number with at most a unit, a word, or a short pair such as read-only. */
bool is_plain_value(const char *value)
{
    size_t length = strlen(value), digits = strspn(value, DIGITS "."), n = plain_word_length(value);
    if (*value == '-')
        return !looks_random(value, length, 12, false) && !is_known_token(value + 1, length - 1);
    if (digits)
        return length - digits <= 2 && !value[digits + strspn(value + digits, LETTERS "%")];
    if (n && value[n] && strchr("-_,", value[n]) && length <= 12)
        n += 1 + plain_word_length(value + n + 1);
    return n == length && length <= 16 && !name_traits(NULL, value, NAME_SECRET);
}

bool must_go(unsigned traits, enum guard guard, const char *value)
{
    if (!(guard || (traits & NAME_SECRET)) || tells_nothing(traits, value))
        return false;
    bool small_number = strlen(value) < 6 && !value[strspn(value, DIGITS ".")];
    bool is_plain =
        guard == GUARD_VARIABLES && !(traits & NAME_SECRET_PART) && is_plain_value(value);
    return (traits & NAME_SECRET) || !((traits & NAME_HARMLESS) || small_number || is_plain);
}

/* Whether a run of letters and digits changes between their kinds as no real word does. */
bool looks_random(const char *word, size_t length, size_t shortest, bool ids_stay)
{
    size_t run = 0, changes = 0;
    bool is_id = false;
    for (const char *c = word; c < word + length; c++) {
        unsigned char now = (unsigned char)*c, before = run ? (unsigned char)c[-1] : 0;
        if (!isalnum(now))
            run = changes = 0;
        else if (run++)
            changes += !isdigit(now) != !isdigit(before) ? 2U : isupper(now) && islower(before);
        else
            is_id = ids_stay && !isalnum((unsigned char)c[strspn(c, DIGITS "abcdefABCDEF")]);
        if (run >= shortest && changes * 3 >= run && !is_id)
            return true;
    }
    return false;
}

/* The second list's prefixes also start ordinary names, so those words must look random too. */
bool is_known_token(const char *word, size_t length)
{
    return length >= 16 &&
           (starts_with_any(word, "sk- sk_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- xoxb- xoxp- "
                                  "pypi-ag akia aiza eyj") ||
            (starts_with_any(word, "npm_ hf_ rk_ gsk_ xai- xox xapp- dckr_pat_ asia") &&
             looks_random(word, length, 16, false)));
}
