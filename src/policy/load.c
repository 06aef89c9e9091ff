/* Reading policy files, and deciding whether to trust them. */
#include "policy/load.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/path.h"
#include "base/report.h"
#include "base/text.h"

enum {
    FILE_LIMIT = 1 << 20,
    RULE_LIMIT = 10000,
    OVERFLOW_UID = 65534,
};

struct loader {
    struct pool *pool;
    const struct caller *caller;
    struct policy_files files;
    size_t rules;
};

/* A pipe from <(...) is accepted. A FIFO is not, since anyone who may open it could write to it. */
static bool is_unnamed_pipe(int fd)
{
    struct statfs fs;
    return fstatfs(fd, &fs) == 0 && fs.f_type == PIPEFS_MAGIC && fcntl(fd, F_SETFL, 0) == 0;
}

static int read_trusted(struct pool *pool, const struct caller *caller, struct policy_file *file,
                        buffer *text, struct error *err)
{
    AUTO_FD int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat st;
    if (fd < 0 || fstat(fd, &st) < 0)
        return fail(err, "cannot read the policy: %m; check its name and its permissions");
    if (S_ISCHR(st.st_mode) && st.st_rdev == makedev(1, 3))
        return 0;
    if (S_ISDIR(st.st_mode))
        return fail(err, "the policy is a folder, not a regular file; name a file, or use "
                         "--config-dir");
    file->is_pipe = S_ISFIFO(st.st_mode) && is_unnamed_pipe(fd);
    if (!S_ISREG(st.st_mode) && !file->is_pipe)
        return fail(err, "the policy is not a regular file; give a file, or a link to /dev/null");
    if (st.st_mode & S_IWOTH)
        return fail(err, "the policy is world-writable; run chmod o-w on it");
    if (st.st_uid != 0 && st.st_uid != caller->uid && st.st_uid != geteuid())
        return fail(err, "the policy belongs to uid %u%s; its owner must be root or you", st.st_uid,
                    st.st_uid == OVERFLOW_UID
                        ? ", as root's files seem to in a user namespace that does not map root"
                        : "");
    if (fd_read_all(pool, fd, FILE_LIMIT, text) < 0)
        return errno == EFBIG ? fail(err, "the policy is larger than 1 MiB; split it, or use globs")
                              : fail(err, "cannot read the policy: %m");
    if (file->is_pipe && !text->count)
        return fail(err, "the pipe is empty, so the command that was to fill it may have failed; "
                         "if not, let it print a comment");
    return 0;
}

/* Whether a line counts towards RULE_LIMIT. [match] lines and --env flags do not. */
static bool is_rule(const struct setting *setting)
{
    const struct key_info *key = &key_table[setting->key];
    return (key->flags & (KEY_REPEATS | KEY_GROUPED)) && key->stage != STAGE_MATCH &&
           !(setting->origin.layer == LAYER_FLAG && same(key->section, "environment"));
}

static void count_rules(struct pool *pool, struct policy_file *file, size_t *count)
{
    vec_each (setting, &file->settings)
        if (is_rule(setting) && ++*count == RULE_LIMIT + 1)
            finding_add(pool, &file->errors, setting->origin,
                        "more than 10,000 rules in all; use globs, or name the folder above them");
}

struct policy_file policy_read(struct pool *pool, const struct caller *caller, const char *path,
                               enum layer layer)
{
    struct policy_file file = {.path = path, .layer = layer};
    struct error err;
    buffer text = {0};
    if (read_trusted(pool, caller, &file, &text, &err) < 0)
        finding_add(pool, &file.errors, (struct origin){path, layer, 1}, "%s", err.text);
    else
        policy_parse(pool, &file, buffer_text(&text), text.count);
    count_rules(pool, &file, &(size_t){0});
    return file;
}

struct policy_file policy_built_in(struct pool *pool, const struct built_in_policy *policy)
{
    struct setting *items = pool_alloc(pool, (policy->count + 1) * sizeof(*items));
    for (size_t i = 0; i < policy->count; i++) {
        const struct built_in_setting *from = &policy->settings[i];
        items[i].key = from->key;
        items[i].group = from->group ? policy->texts + from->group : NULL;
        items[i].raw = policy->texts + from->raw;
        items[i].origin = (struct origin){policy->path, LAYER_BUILT_IN, from->line};
    }
    return (struct policy_file){
        policy->path, LAYER_BUILT_IN, {items, policy->count, policy->count + 1}};
}

const struct setting *policy_file_lock(const struct policy_file *file)
{
    AUTO_POOL struct pool scratch = {0};
    struct error err;
    const struct setting *lock = NULL, *of_a_key = NULL;
    vec_each (setting, &file->settings) {
        if (setting->key == KEY_LOCK && !of_a_key)
            of_a_key = setting;
        if (setting->key != KEY_LOCKED)
            continue;
        /* A value with a variable counts as locked, or the caller could switch the lock off. */
        struct setting value = {.key = KEY_LOCKED, .text = setting->raw};
        bool off = key_table[KEY_LOCKED].parse(&scratch, &value, &err) == 0 && !value.number;
        lock = off ? NULL : setting;
    }
    return lock ? lock : of_a_key;
}

#define refuse(l, place, ...) \
    finding_add((l)->pool, &(l)->files.errors, (struct origin){.file = (place)}, __VA_ARGS__)

static void add_errors(struct loader *l, const struct policy_file *file)
{
    vec_each (error, &file->errors)
        vec_push(l->pool, &l->files.errors, *error);
}

/* The built-in NAME.PART.ini is a part of NAME.ini, and is replaced with it. */
static bool replaces(const char *path, const char *built_in)
{
    const char *name = path_name(path), *own = path_name(built_in);
    size_t stem = strcspn(own, ".");
    return same(name, own) || (strncmp(name, own, stem) == 0 && same(name + stem, ".ini"));
}

static void add_file(struct loader *l, struct policy_file file)
{
    if (!file.errors.count)
        count_rules(l->pool, &file, &l->rules);
    add_errors(l, &file);
    vec_each (earlier, &l->files.list) {
        if (earlier->layer != LAYER_BUILT_IN)
            break;
        if (!replaces(file.path, earlier->path))
            continue;
        earlier->replaced = true;
        earlier->replaced_late = file.layer > LAYER_ADMIN ? file.path : NULL;
    }
    vec_push(l->pool, &l->files.list, file);
}

static strings list_folder(struct loader *l, const char *folder, bool required)
{
    strings names = {0}, paths = {0};
    struct stat st;
    vec_push(l->pool, &l->files.folders, folder);
    if (dir_list(l->pool, AT_FDCWD, folder, &names) < 0 || stat(folder, &st) < 0) {
        if (required || errno != ENOENT)
            refuse(l, folder,
                   "cannot read the policy folder: %m; check its name and its permissions");
        else if (lstat(folder, &st) == 0)
            refuse(l, folder, "the policy folder is a link that leads nowhere; mend or remove it");
    } else if ((st.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH) {
        refuse(l, folder, "the policy folder is world-writable; run chmod o-w on it");
    }
    vec_each (name, &names) {
        const char *path = path_join(l->pool, folder, *name);
        if (**name == '.')
            continue; /* editors keep their locks and swap files there */
        if (has_suffix(*name, ".ini"))
            vec_push(l->pool, &paths, path);
        else
            vec_push(l->pool, &l->files.strays, path);
    }
    return paths;
}

static void add_folder(struct loader *l, const char *folder, enum layer layer, bool required)
{
    strings paths = list_folder(l, folder, required);
    vec_each (path, &paths)
        add_file(l, policy_read(l->pool, l->caller, *path, layer));
}

/* Reads the folder that --config-dir replaces. An error refuses, as it may be a mistyped lock. */
static void set_aside(struct loader *l, const char *folder)
{
    strings paths = list_folder(l, folder, false);
    vec_each (path, &paths) {
        struct policy_file file = policy_read(l->pool, l->caller, *path, LAYER_ADMIN);
        add_errors(l, &file);
        if (policy_file_lock(&file))
            refuse(l, "--config-dir", "refused, because %s is locked; use --policy to narrow it",
                   *path);
        vec_push(l->pool, &l->files.set_aside, file);
    }
}

struct policy_files policy_load(struct pool *pool, const struct caller *caller,
                                const struct policy_sources *sources)
{
    if (sources->loaded)
        return *sources->loaded;
    struct loader l = {pool, caller, .files.lock_errors = sources->lock_errors};
    for (const struct built_in_policy *policy = built_in_policies; policy->path; policy++)
        vec_push(pool, &l.files.list, policy_built_in(pool, policy));
    if (sources->config_dir)
        set_aside(&l, sources->system_dir);
    const char *admin = sources->config_dir ? sources->config_dir : sources->system_dir;
    const char *user = caller_folder(pool, caller, "XDG_CONFIG_HOME", ".config");
    add_folder(&l, admin, LAYER_ADMIN, sources->config_dir != NULL);
    /* With --user, only root can look into that user's home. */
    if (caller->uid != geteuid() && access(user, R_OK | X_OK) < 0 && errno == EACCES)
        report_note("%s is left out, since you cannot read it; ask as root to include it", user);
    else if (!same(user, admin))
        add_folder(&l, user, LAYER_USER, false);
    vec_each (path, &sources->files)
        add_file(&l, policy_read(pool, caller, *path, LAYER_OPTION));
    add_file(
        &l, (struct policy_file){.path = "flags", .layer = LAYER_FLAG, .settings = sources->flags});
    return l.files;
}
