/* What a name or a single word tells: whether it is a secret's, a registry's, or plain. */
#include <ctype.h>

#include "scrub/scrubber.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static const char secret_parts[] = "token secret passw passphrase credential apikey accesskey "
                                   "privatekey cookie bearer auth extraheader webhook";
static const char secret_ends[] =
    "key keys pass pwd psw pw pat otp jwt dsn sig signature value sonarlogin";
static const char harmless_ends[] =
    "registry registryserver index url uri endpoint host hosts port proxy file path paths dir home "
    "helper provider providers command cmd args type method mode model region level env envvar "
    "envkey envkeys store format version timeout accept serverid flags rustlog editor pager shell "
    "profile target protocol";
static const char registry_ends[] =
    "registry registryserver extraindex defaultindex pipindex uvindex goproxy findlinks channels "
    "channelalias mirror repository maven mavenrepo nexus artifactory";

enum where {
    AT_START,
    AT_END,
    ANYWHERE,
    WHOLE,
};

static bool has_word(const char *text, enum where where, const char *list)
{
    size_t size = where == AT_START ? 0 : strlen(text);
    for (size_t n; (n = strcspn(list, " ")); list += n + (list[n] ? 1 : 0))
        if (where == AT_START ? strncasecmp(text, list, n) == 0
            : where == ANYWHERE
                ? memmem(text, size, list, n) != NULL
                : (where == WHOLE ? size == n : size >= n) && memcmp(text + size - n, list, n) == 0)
            return true;
    return false;
}

/* The end of a name, as its letters and digits in lower case. */
struct folded {
    char text[128];
};

static struct folded fold(const char *name)
{
    struct folded out = {0};
    size_t count = 0, length = strlen(name);
    for (size_t i = length < sizeof(out) ? 0 : length - sizeof(out) + 1; i < length; i++)
        if (isalnum((unsigned char)name[i]))
            out.text[count++] = (char)tolower((unsigned char)name[i]);
    return out;
}

bool name_ends_with(const char *name, const char *list)
{
    return has_word(fold(name).text, AT_END, list);
}

bool name_is(const char *name, const char *list)
{
    return has_word(fold(name).text, WHOLE, list);
}

bool starts_with_any(const char *text, const char *list)
{
    return has_word(text, AT_START, list);
}

static bool is_harmless(const char *name)
{
    return name_ends_with(name, harmless_ends) ||
           has_word(name, WHOLE, "id name username GOAUTH CC CXX TZ LANG LC_ALL LC_CTYPE TERM");
}

bool name_is_telling(const char *name)
{
    /* npm's keys begin with the registry, as in //host/:_password. */
    struct folded folded =
        fold(after_prefix(name, "//") && strchr(name, ':') ? strrchr(name, ':') : name);
    char *author = strstr(folded.text, "author");
    if (author && !after_prefix(author, "authoriz"))
        *author = '-';
    /* git's signingkey names a key, whereas Gradle's signingKey holds one. */
    if (*name == '@' || same(name, "signingkey") || name_ends_with(name, "compat bypass hotkey") ||
        (is_harmless(name) && !strstr(folded.text, "webhook")))
        return false;
    return has_word(folded.text, ANYWHERE, secret_parts) ||
           has_word(folded.text, AT_END, secret_ends);
}

bool name_is_registry(const char *name)
{
    struct folded folded = fold(name);
    if (has_suffix(folded.text, "url"))
        folded.text[strlen(folded.text) - strlen("url")] = '\0';
    return same(folded.text, "index") || has_word(folded.text, AT_END, registry_ends);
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

bool tells_nothing(const char *name, const char *value)
{
    const char *rest = value + scheme_length(value);
    while (reference_length(rest))
        rest += reference_length(rest) + (rest[reference_length(rest)] == ':' ? 1 : 0);
    return !rest[strspn(rest, "*")] || same(value, "crewrt-placeholder") ||
           (!value[strspn(value, LETTERS DIGITS)] &&
            name_is(value, "true false null yes no on off 0 1")) ||
           (!value[strspn(value, DIGITS "_.")] &&
            name_ends_with(name, "tokens limit budget ms ttl"));
}

static size_t plain_word_length(const char *text)
{
    size_t capitals = strspn(text, UPPER);
    return capitals > 1 ? capitals : capitals + strspn(text + capitals, LOWER);
}

/* Flags, a number with at most a unit, a word, or a short pair such as read-only. Each part of the
 * name counts, so that KEY_2 is a secret's. */
bool is_plain_setting(const char *name, const char *value)
{
    AUTO_POOL struct pool pool = {0};
    strings parts = text_split(&pool, name, '_');
    vec_each (part, &parts)
        if (name_is_telling(*part) || name_is(*part, "pin passcode salt phrase mnemonic creds"))
            return false;
    size_t length = strlen(value), digits = strspn(value, DIGITS "."), n = plain_word_length(value);
    if (*value == '-')
        return !looks_random(value, length, 12, false) && !is_known_token(value + 1, length - 1);
    if (digits)
        return length - digits <= 2 && !value[digits + strspn(value + digits, LETTERS "%")];
    if (n && value[n] && strchr("-_,", value[n]) && length <= 12)
        n += 1 + plain_word_length(value + n + 1);
    return n == length && length <= 16 && !name_is_telling(value);
}

bool must_go(const char *name, enum guard guard, const char *value)
{
    if (tells_nothing(name, value))
        return false;
    bool small_number = strlen(value) < 6 && !value[strspn(value, DIGITS ".")];
    return name_is_telling(name) || (guard && !is_harmless(name) && !small_number &&
                                     !(guard == GUARD_VARIABLES && is_plain_setting(name, value)));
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

/* Ordinary names such as npm_config_registry start like the tokens of the second list. */
bool is_known_token(const char *word, size_t length)
{
    return length >= 16 &&
           (starts_with_any(word, "sk- sk_ ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- xoxb- xoxp- "
                                  "pypi-ag akia aiza eyj") ||
            (starts_with_any(word, "npm_ hf_ rk_ gsk_ xai- xox xapp- dckr_pat_ asia") &&
             looks_random(word, length, 16, false)));
}
