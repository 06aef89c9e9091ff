/* The settings that need a key, and make git fail without one: signing, and rewrites of https
 * addresses to ssh. Each is switched off inside, unless the key is there. */
#include "git/rules.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "policy/lock.h"
#include "tools/tools.h"

enum {
    REWRITE_LIMIT = 10000
};

/* Whether the path exists, and is not an empty file or folder, as a failed attempt leaves. */
static bool has_content(const char *path)
{
    struct stat st;
    if (stat(path, &st) < 0)
        return false;
    AUTO_DIR DIR *dir = S_ISDIR(st.st_mode) ? opendir(path) : NULL;
    return S_ISDIR(st.st_mode) ? dir && dir_next(dir) : !S_ISREG(st.st_mode) || st.st_size;
}

/* The key may be the host's, or one that was put in the private home. */
static bool is_inside(const struct planner *p, const char *path)
{
    const char *own[] = {p->plan->home_source, p->plan->skeleton};
    const char *in_home = path_below(path, p->plan->home);
    array_each (home, own)
        if (*home && in_home && has_content(path_join(p->pool, *home, in_home)))
            return true;
    return is_readable_inside(p, path) && has_content(path);
}

/* Each of these two gives NULL if the key can be used, and else the way to make it so. */

static const char *ssh_remedy(const struct planner *p, const char *agent)
{
    const char *named = git_plan_of(p->plan)->signing.key,
               *key = named && *named == '/' ? named : NULL;
    if (key && has_suffix(key, ".pub"))
        key = pool_strndup(p->pool, key, strlen(key) - strlen(".pub"));
    if ((agent && is_inside(p, agent)) || (key && is_inside(p, key)))
        return NULL;
    if (key && has_content(key))
        return policy_advice(
            p->pool, p->policy, KEY_READ, key,
            pool_printf(p->pool, "to lend the key, add --read %s", text_for_shell(p->pool, key)));
    const char *both = "to lend your agent, add --env SSH_AUTH_SOCK --read \"$SSH_AUTH_SOCK\"";
    return policy_advice(p->pool, p->policy, KEY_READ, NULL,
                         policy_advice(p->pool, p->policy, KEY_ENV_KEEP, "SSH_AUTH_SOCK", both));
}

static const char *gnupg_remedy(const struct planner *p, const char *home)
{
    const char *usual = path_join(p->pool, p->plan->home, ".gnupg");
    const char *callers = environment_get(&p->facts->caller->environment, "GNUPGHOME");
    home = home ? home : usual;
    if (is_inside(p, path_join(p->pool, home, "private-keys-v1.d")) ||
        is_inside(p, path_join(p->pool, home, "S.gpg-agent")))
        return NULL;
    return policy_advice(p->pool, p->policy, KEY_PRIVATE, NULL,
                         pool_printf(p->pool, "to lend the keys, add %s-o filesystem.private=%s",
                                     callers ? "--env GNUPGHOME " : "", callers ? callers : usual));
}

static const char *signing_off(struct planner *p, const char *gnupg_home, const char *ssh_agent)
{
    const char *format = git_plan_of(p->plan)->signing.format;
    if (!git_plan_of(p->plan)->signing.asked)
        return NULL;
    const char *remedy =
        format && same(format, "ssh") ? ssh_remedy(p, ssh_agent) : gnupg_remedy(p, gnupg_home);
    if (!remedy)
        return NULL;
    planner_warn(p, "git's signing is off inside, because the key is hidden; %s", remedy);
    return "'commit.gpgSign=false' 'tag.gpgSign=false' 'tag.forceSignAnnotated=false' "
           "'push.gpgSign=false'";
}

static bool may_be_key(const char *name)
{
    return !after_prefix(name, "known_hosts") && !after_prefix(name, "config") &&
           !after_prefix(name, "authorized_keys") && !has_suffix(name, ".pub");
}

static bool ssh_has_key(const struct planner *p)
{
    const char *agent = variable_inside(p, "SSH_AUTH_SOCK");
    const char *homes[] = {p->plan->home, p->plan->home_source, p->plan->skeleton};
    if ((agent && is_inside(p, agent)) || variable_inside(p, "GIT_SSH_COMMAND"))
        return true;
    array_each (home, homes) {
        strings names = {0};
        if (*home)
            (void)dir_list(p->pool, AT_FDCWD, path_join(p->pool, *home, ".ssh"), &names);
        vec_each (name, &names)
            if (may_be_key(*name) &&
                is_inside(p, pool_printf(p->pool, "%s/.ssh/%s", p->plan->home, *name)))
                return true;
    }
    return false;
}

/* Git takes HOST:PATH for ssh too, if no slash comes before the colon. */
static bool rewrites_to_ssh(const struct git_entry *entry)
{
    const char *to = entry->subsection, *mark = to ? to + strcspn(to, ":/") : "";
    return git_entry_is(entry, "url", "*insteadof") && after_prefix(entry->value, "http") &&
           *mark == ':' && mark[1] != ':' &&
           (!after_prefix(mark, "://") || memmem(to, (size_t)(mark - to), "ssh", strlen("ssh")));
}

void git_drop_ssh_rewrites(struct planner *p)
{
    vec_each (file, &plan_audit(p->plan)->user) {
        bool rewrites = false;
        vec_each (entry, &file->entries)
            rewrites |= rewrites_to_ssh(entry);
        if (!rewrites || ssh_has_key(p))
            continue;
        const char *real = path_real(p->pool, file->path);
        vec_each (rule, &p->plan->layout.rules) {
            if (!rule->contents || !same(rule->text, real))
                continue;
            git_entries entries = git_config_parse(p->pool, rule->contents), unwanted = {0};
            vec_each (entry, &entries)
                if (rewrites_to_ssh(entry))
                    vec_push(p->pool, &unwanted, *entry);
            rule->contents = git_config_without(p->pool, rule->contents, &unwanted);
        }
    }
}

/* The repository's own settings cannot be dropped, since the command edits them. But git takes the
 * longest rewrite that matches, so each is outranked by longer ones that change nothing. */
static const char *outrank_ssh_rewrites(struct planner *p)
{
    strings lines = {0};
    vec_each (file, &git_plan_of(p->plan)->own)
        vec_each (entry, &file->entries) {
            if (!rewrites_to_ssh(entry) || lines.count > REWRITE_LIMIT || ssh_has_key(p) ||
                !is_readable_inside(p, file->path))
                continue;
            for (const char *next = LETTERS DIGITS "-._~%/:"; *next; next++) {
                const char *url =
                    git_quoted(p->pool, pool_printf(p->pool, "%s%c", entry->value, *next));
                vec_push(p->pool, &lines,
                         pool_printf(p->pool, "[url %s]\n\t%s = %s\n", url, entry->key, url));
            }
        }
    return lines.count
               ? git_include_for(p, p->facts->git.dir, "rewrites", text_join(p->pool, &lines, ""))
               : NULL;
}

int git_plan_variables(struct planner *p)
{
    static const char name[] = "GIT_CONFIG_PARAMETERS";
    const struct variable *others = variable_last(p, name);
    const struct variable theirs =
        others && others->value && *others->value
            ? *others
            : (struct variable){.origin = BUILT_IN("git's configuration")};
    /* The others come last, so that a value of the caller's own can switch signing on again. */
    const char *parts[] = {
        signing_off(p, variable_value(p, "GNUPGHOME"), variable_value(p, "SSH_AUTH_SOCK")),
        outrank_ssh_rewrites(p), git_ignore_denied(p), theirs.value};
    strings all = {0};
    array_each (part, parts)
        if (*part)
            vec_push(p->pool, &all, *part);
    if (parts[0] || parts[1] || parts[2])
        variable_put(p, name, text_join(p->pool, &all, " "), theirs.origin)->confidential =
            theirs.confidential;
    return 0;
}
