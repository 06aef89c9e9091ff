/* Tells which agent a command is, from the [agent NAME] sections. */
#include "policy/agents.h"

#include "base/path.h"
#include "base/text.h"

/* Programs that fetch a package and run it, each with its verb if it needs one. */
static const struct runner {
    const char *program, *verb;
} runners[] = {
    {"npx"},      {"bunx"},     {"pnpx"},        {"pnx"},       {"uvx"},         {"npm", "exec"},
    {"npm", "x"}, {"bun", "x"}, {"pnpm", "dlx"}, {"pn", "dlx"}, {"yarn", "dlx"}, {"pipx", "run"},
};

/* Their options that take the next word: those that name the package, and the others. */
#define PACKAGE_OPTIONS " -p --package --from --spec "
#define VALUE_OPTIONS                                                                         \
    " -c -C -w --allow-build --before --cache --call --cwd --dir --index --index-url "        \
    "--loglevel --node-options --prefix --python --registry --reporter --script-shell --tag " \
    "--userconfig --with --workspace "

static bool is_listed(struct pool *pool, const char *list, const char *word, size_t length)
{
    return strstr(list, pool_printf(pool, " %.*s ", (int)length, word)) != NULL;
}

/* A version may follow the name, but not an alias or a URL, which would be another package. */
static bool is_package(const char *word, const char *package)
{
    const char *rest = after_prefix(word, package);
    return rest && (!*rest || ((*rest == '@' || *rest == '=') && !strpbrk(rest, ":/")));
}

static const char *agent_of(const struct policy_files *files, const char *word)
{
    const char *agent = NULL;
    vec_each (file, &files->list)
        vec_each (setting, &file->settings)
            if (setting->key == KEY_AGENT_PACKAGE && !file->replaced &&
                is_package(word, setting->raw))
                agent = setting->group;
    return agent;
}

/* The first plain word after the verb is the package, or a program in the packages that options
 * have named. `at` gets its place. */
static const char *read_arguments(const struct policy_files *files, const strings *command,
                                  const char *verb, size_t *at)
{
    AUTO_POOL struct pool pool = {0};
    strings packages = {0};
    for (size_t i = 1; i < command->count; i++) {
        const char *word = command->items[i];
        size_t name = strcspn(word, "=");
        if (*word == '-') {
            bool names_package = is_listed(&pool, PACKAGE_OPTIONS, word, name);
            if (!word[name] && (names_package || is_listed(&pool, VALUE_OPTIONS, word, name)))
                i++;
            if (names_package && i < command->count)
                vec_push(&pool, &packages, word[name] ? word + name + 1 : command->items[i]);
        } else if (verb && same(word, verb)) {
            verb = NULL;
        } else if (verb) {
            return NULL;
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

static const char *find_agent(const struct policy_files *files, const strings *command, size_t *at)
{
    const char *agent = NULL;
    array_each (runner, runners)
        if (!agent && command->count && same(path_name(command->items[0]), runner->program))
            agent = read_arguments(files, command, runner->verb, at);
    return agent;
}

const char *agent_fetched_by(const struct policy_files *files, const strings *command)
{
    return find_agent(files, command, &(size_t){0});
}

strings command_options(struct pool *pool, const struct policy_files *files, const strings *command)
{
    strings options = {0};
    size_t agent = 0;
    if (!find_agent(files, command, &agent))
        agent = 0;
    bool npm_reads = agent && same(path_name(command->items[0]), "npm");
    for (size_t i = 1; i < command->count; i++) {
        const char *word = command->items[i];
        if (same(word, "--") && i > agent && !npm_reads)
            break;
        if (same(word, "--"))
            npm_reads = false;
        else if (i < agent || !npm_reads || *word != '-')
            vec_push(pool, &options, word);
    }
    return options;
}
