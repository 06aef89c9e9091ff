/* The command decides what is in the log, so it may ask for a file only to have it suggested. */
#include "learn/suggest.h"

#include <fnmatch.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"

enum {
    WALK_LIMIT = 20000 /* entries in a folder that is suggested whole */
};

/* clang-format off */
/* Each is tried on every name on the way, in any letter case. */
static const char *const secrets[] = {
    "*credential*", "*secret*", "*password*", "*token", "*tokens", "*token.*", "*tokens.*",
    "*_history", "history*", "*keyring*", "*wallet*", "*cookies*", "auth.*", "*.pem", "*.key",
    "*.p12", "*.pfx", "*.jks", "*.keystore", "*.kdbx", "*.keytab", "*.tfstate", "krb5cc*", "id_rsa*",
    "id_dsa*", "id_ecdsa*", "id_ed25519*", ".env", ".env.*", "*.env", ".envrc", "shadow", "gshadow",
    ".ssh", ".gnupg", ".pki", ".netrc", ".authinfo*", ".Xauthority", ".pgpass", ".my.cnf",
    ".mylogin.cnf", ".aws", ".azure", ".kube", "kubeconfig*", ".docker", ".oci", ".boto", ".s3cfg",
    ".terraformrc", ".terraform.d", ".pulumi", ".databrickscfg", ".npmrc", ".yarnrc*", ".bunfig.toml",
    ".pypirc", "pip.conf", "gradle.properties", "settings.xml", "settings-security.xml",
    "nuget.config", ".claude.json*", ".aider*", ".mozilla",
    ".thunderbird", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile",
};
/* The same, directly in .config or .local/share. */
static const char *const secret_settings[] = {
    "gh", "hub", "glab-cli", "gcloud", "doctl", "hcloud", "rclone", "sops", "age", "op", "1Password",
    "Bitwarden*", "containers", "helm", "configstore", "github-copilot", "opencode", "goose", "amp",
    "google-chrome*", "chromium", "BraveSoftware", "microsoft-edge*", "Code*", "Slack", "Signal",
    "fish", "crewrt",
};
/* An agent's folder has its scripts and instructions, and beside them these: its settings, which may
 * hold keys, and what it remembers of other projects. */
static const char *const agent_folders[] = {".claude*", ".codex", ".gemini", ".copilot"};
static const char *const agent_secrets[] = {
    "*.json*", "*.toml", "*.sqlite*", "*.db", "projects", "*session*", "*history*", "*snapshots",
    "*memor*", "*cache*", "*log", "logs", "debug", "todos", "tasks", "teams", "plans", "ide", "backups",
    "tmp", "telemetry", "statsig", "*oauth*",
};
/* These hold the files of many programs or people. */
static const char *const shared_folders[] = {
    "/*", "/home/*", "/var/*", "/run/user", "/run/user/*", "/run/media", "/run/media/*", "/media/*",
    "/mnt/?", "~/.config", "~/.cache", "~/.local", "~/.local/share", "~/.local/state", "~/[!.]*",
};
static const char *const system_folders[] = {"/bin", "/boot", "/etc", "/lib", "/lib64", "/sbin",
                                             "/sys", "/usr"};
/* clang-format on */

static bool is_one_of(const char *name, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD | FNM_PATHNAME) == 0)
            return true;
    return false;
}

#define matches(name, patterns) is_one_of((name), (patterns), LENGTH(patterns))

/* The way to the home is the user's choice of names, and a home may be a repository itself. */
static const char *check_the_way(struct pool *pool, const struct host_facts *facts,
                                 const char *path)
{
    struct stat st;
    for (; !path_below(facts->home.path, path) && !path_below(facts->caller->home, path);
         path = path_parent(pool, path)) {
        const char *name = path_name(path), *parent = path_parent(pool, path);
        bool in_settings = has_suffix(parent, "/.config") || has_suffix(parent, "/.local/share");
        if (matches(name, secrets) || (in_settings && matches(name, secret_settings)) ||
            (matches(path_name(parent), agent_folders) && matches(name, agent_secrets)))
            return "secrets are kept there";
        if (!path_below(path, facts->workspace.path) &&
            (has_suffix(name, ".git") || lstat(path_join(pool, path, ".git"), &st) == 0))
            return "it belongs to another repository";
    }
    return NULL;
}

struct search {
    size_t seen;
    const char *found;
};

static int check_entry(const struct tree_entry *entry, void *context)
{
    struct search *search = context;
    if (++search->seen > WALK_LIMIT)
        search->found = "it holds too many files to check for secrets";
    else if (same(entry->name, ".git"))
        search->found = "it holds another repository";
    else if (entry->depth && (matches(entry->name, secrets) || matches(entry->name, agent_folders)))
        search->found = "it holds a file whose name suggests a secret";
    else if (S_ISSOCK(entry->stat.stx_mode))
        search->found = "it holds a socket of the host's";
    return search->found ? -1 : 0;
}

static const char *check_folder(struct pool *pool, const struct host_facts *facts, const char *path)
{
    const char *in_home = path_below(path, facts->home.path);
    struct search search = {0};
    if (matches(path_name(path), agent_folders))
        return "secrets are kept there";
    if (matches(in_home ? pool_printf(pool, "~/%s", in_home) : path, shared_folders))
        return "it holds the files of many programs";
    AUTO_FD int dir = open_direct(AT_FDCWD, path, O_PATH | O_DIRECTORY);
    if (dir >= 0 && tree_walk(dir, ".", &(struct tree_walk){check_entry, &search}) == 0)
        return NULL;
    return search.found ? search.found : "it cannot be searched for secrets";
}

static bool runs_on_the_host(struct pool *pool, const struct host_facts *facts, const char *path)
{
    const char *search = environment_get(&facts->caller->environment, "PATH");
    strings folders = text_split(pool, search ? search : "", ':');
    array_each (folder, system_folders)
        vec_push(pool, &folders, *folder);
    vec_each (folder, &folders) {
        const char *real = path_real(pool, path_join(pool, "/", *folder));
        if (path_below(path, real) || path_below(real, path))
            return true;
    }
    return false;
}

const char *caution_about(struct pool *pool, const struct host_facts *facts, const char *path,
                          bool writes)
{
    const char *account = facts->caller->passwd_home, *found;
    const char *roots[] = {facts->data_root.path, facts->cache_root.path};
    struct resolved at;
    struct error ignored;
    if (path_resolve(pool, path, &at, &ignored) < 0 || at.presence != PATH_FOUND)
        return "it is not there now";
    if (path_below(facts->home.path, at.path) || (account && path_below(account, at.path)))
        return "it is or holds the home";
    array_each (root, roots)
        if (path_below(at.path, *root) || path_below(*root, at.path))
            return "crewrt keeps other repos and their state there";
    if (!S_ISREG(at.mode) && !S_ISDIR(at.mode))
        return "it is a socket or a device, which leads out of the sandbox";
    if ((found = check_the_way(pool, facts, path)) || (found = check_the_way(pool, facts, at.path)))
        return found;
    if (writes && runs_on_the_host(pool, facts, at.path))
        return "the host runs what lies there";
    return S_ISDIR(at.mode) ? check_folder(pool, facts, at.path) : NULL;
}

const struct rule *deliberate_rule(const struct layout *layout, const char *path, bool writes)
{
    const struct rule *found = NULL;
    vec_each (rule, &layout->rules)
        if (((rule->kind == MOUNT_HIDE && !(rule->flags & RULE_BUILT_IN)) ||
             (rule->kind == MOUNT_PROTECT && writes)) &&
            path_below(path, rule->at.path))
            found = rule;
    return found;
}
