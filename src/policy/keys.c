/* The table of keys, and finding names in it. */
#include "policy/keys.h"

#include <ctype.h>

#include "base/path.h"
#include "base/text.h"
#include "policy/values.h"

#define LIST KEY_REPEATS
#define RULE (KEY_REPEATS | KEY_GLOBS)

const struct key_info key_table[KEY_COUNT] = {
#define KEY(name, ...) {__VA_ARGS__},
#include "policy/key_list.h"
};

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
