/* Reads a command line as a package runner would, and then as the agent would. */
#include "agents/command_line.h"

#include <fnmatch.h>

#include "base/path.h"
#include "base/text.h"

bool words_contain(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return !strchr(word, ' ');
    return false;
}

/* A version may follow the name, but not an alias or a URL, which would be another package. */
static bool is_package(const char *package, const char *word)
{
    const char *rest = after_prefix(word, package);
    return rest && (!*rest || ((*rest == '@' || *rest == '=') && !strpbrk(rest, ":/")));
}

static bool is_program(const char *pattern, const char *path)
{
    return fnmatch(pattern, strchr(pattern, '/') ? path : path_name(path), 0) == 0;
}

/* The last line of a key whose value fits the word, in any file; or NULL. */
static const struct setting *last_matching_line(const struct policy_files *files, enum key key,
                                                bool (*fits)(const char *value, const char *word),
                                                const char *word)
{
    const struct setting *found = NULL;
    vec_each (file, &files->list)
        vec_each (setting, &file->settings)
            if (setting->key == key && !file->replaced && fits(setting->raw, word))
                found = setting;
    return found;
}

static const char *agent_of(const struct policy_files *files, const char *package)
{
    const struct setting *line = last_matching_line(files, KEY_AGENT_PACKAGE, is_package, package);
    return line ? line->group : NULL;
}

/* Whether a runner's line, PROGRAM or PROGRAM VERB, starts with these words. */
static bool starts_runner(const char *runner, const char *words)
{
    const char *rest = after_prefix(runner, words);
    return rest && (!*rest || *rest == ' ');
}

/* Returns the agent that a package runner starts, or NULL. The first plain word after the runner is
 * the package, or a program in a package that an option named. `at` gets that word's index. */
static const char *read_runner(const struct policy_files *files, const strings *command, size_t *at)
{
    AUTO_POOL struct pool pool = {0};
    const char *words = path_name(command->items[0]);
    const struct setting *runner = last_matching_line(files, KEY_RUNNER, starts_runner, words);
    strings packages = {0};
    for (size_t i = 1; runner && i < command->count; i++) {
        const char *word = command->items[i], *name = pool_strndup(&pool, word, strcspn(word, "="));
        if (*word == '-') {
            const char *attached = strchr(word, '=');
            bool names_package =
                last_matching_line(files, KEY_RUNNER_PACKAGE_OPTION, words_contain, name);
            if (!attached && (names_package || last_matching_line(files, KEY_RUNNER_VALUE_OPTION,
                                                                  words_contain, name)))
                i++;
            if (names_package && i < command->count)
                vec_push(&pool, &packages, attached ? attached + 1 : command->items[i]);
        } else if (!same(runner->raw, words)) {
            words = pool_printf(&pool, "%s %s", words, word);
            runner = last_matching_line(files, KEY_RUNNER, starts_runner, words);
        } else {
            *at = i;
            vec_each (package, &packages) {
                const char *agent = agent_of(files, *package);
                if (agent && same(agent, word))
                    return agent;
            }
            return packages.count ? NULL : agent_of(files, word);
        }
    }
    return NULL;
}

/* The arguments that can be options. `own` leaves out the runner's, up to the agent's name. */
static strings options_of(struct pool *pool, const struct policy_files *files,
                          const strings *command, bool own)
{
    strings options = {0};
    size_t agent = 0;
    if (command->count < 2 || !read_runner(files, command, &agent))
        agent = 0;
    bool runner_reads =
        agent && last_matching_line(files, KEY_RUNNER_KEEPS_OPTIONS, is_program, command->items[0]);
    for (size_t i = 1; i < command->count; i++) {
        const char *word = command->items[i];
        if (same(word, "--") && i > agent && !runner_reads)
            break;
        if (same(word, "--"))
            runner_reads = false;
        else if (i <= agent ? !own : !runner_reads || *word != '-')
            vec_push(pool, &options, word);
    }
    return options;
}

/* Finds the agent that a command such as `npx PACKAGE` or `claude.exe` starts, and the arguments
 * that can be options: those before a --. The -- that npx or npm exec takes for itself does not end
 * them, and the options that npm keeps from an agent are left out. */
static void read_command(struct pool *pool, const struct policy_files *files, struct variables *v)
{
    if (!v->command.count)
        return;
    const struct setting *named =
        last_matching_line(files, KEY_AGENT_PROGRAM, is_program, v->command.items[0]);
    v->fetched = named ? named->group : read_runner(files, &v->command, &(size_t){0});
    v->arguments = options_of(pool, files, &v->command, false);
}

static const struct setting *options_line(const struct policy *policy, const char *agent,
                                          const char *word)
{
    const struct setting *found = NULL;
    for (enum key key = KEY_OPTIONS_WRITE; key <= KEY_OPTIONS_END; key++)
        setting_each (line, policy, key)
            if (same(line->group, agent) && (*word == '-') != (key == KEY_OPTIONS_END) &&
                words_contain(line->text, word))
                found = line;
    return found;
}

static void add_value(struct pool *pool, option_values *values, struct option_value one)
{
    strings parts = text_split(pool, one.value, strchr(one.form, ',') ? ',' : '\0');
    vec_each (part, &parts) {
        one.value = *one.form == '@' && **part != '{' ? after_prefix(*part, "@") : *part;
        if (one.value)
            vec_push(pool, values, one);
    }
}

/* A value is attached, as in --name=VALUE and -nVALUE, or else it is the next word, whatever that
 * looks like. Further ones follow up to the next option, if the form ends in dots. */
option_values agent_options(struct pool *pool, const struct policy *policy)
{
    const struct variables *v = &policy->variables;
    option_values values = {0};
    if (!v->arguments.count)
        return values;
    const char *agent = v->fetched ? v->fetched : path_name(v->command.items[0]);
    strings words = options_of(pool, &policy->files, &v->command, true);
    for (const char **word = words.items; word && *word; word++) {
        size_t length = **word == '-' && (*word)[1] != '-' ? 2 : strcspn(*word, "=");
        const char *name = pool_strndup(pool, *word, length), *rest = *word + strlen(name);
        const struct setting *line = options_line(policy, agent, name);
        if (!line)
            continue;
        if (line->key == KEY_OPTIONS_END || (!*rest && !word[1]))
            break;
        const char *last = strrchr(line->text, ' ');
        struct option_value one = {line, name, *rest ? rest + (*rest == '=') : *++word,
                                   last ? last + 1 : ""};
        add_value(pool, &values, one);
        while (!*rest && has_suffix(one.form, "...") && word[1] && *word[1] != '-') {
            one.value = *++word;
            add_value(pool, &values, one);
        }
    }
    return values;
}

const struct feature agents_feature = {.read_command = read_command};
