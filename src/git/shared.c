/* Objects, refs and the index are shared while settings are private. So the settings that describe
 * them flow back from the copy of a config file to the host's.
 *
 * A copy that has just been renewed holds all of the host's changes, so whatever still differs is
 * the command's. Each value is checked to be plain, and is written out afresh. */
#include "git/disarm.h"

#include <errno.h>
#include <regex.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "copies/git_copies.h"

enum {
    CONFIG_LIMIT = 4 << 20, /* so that the host's file cannot outgrow what the next run reads */
    STALE_LOCK_MS = 2000,
    NEEDS_SHOWN = 20,
};

#define BOOLEAN "true|false|yes|no|on|off|1|0"
#define FILTER "(blob:none|blob:limit=[0-9]+[kmgKMG]?|tree:[0-9]+|object:type=[a-z]+)"

enum value_kind {
    VALUE_WORD,   /* it matches `words` */
    VALUE_REMOTE, /* a remote that the host has, or `words` */
    VALUE_KNOWN,  /* a text that the host's file has under this key already, as after a rename */
    VALUE_MOVED,  /* it can only be removed, once git has moved it to config.worktree */
    VALUE_NONE,   /* the repository needs it, but it never flows */
};

static const struct shared_key {
    const char *section, *key;
    bool has_subsection;
    enum value_kind kind;
    const char *words; /* an extended regular expression */
} shared_keys[] = {
    {"branch", "description", true, VALUE_KNOWN},
    {"branch", "merge", true, VALUE_WORD, "HEAD|refs/[^[:cntrl:] ~^:?*[\\]+"},
    {"branch", "pushremote", true, VALUE_REMOTE, "[.]"},
    {"branch", "rebase", true, VALUE_WORD, BOOLEAN "|merges|interactive"},
    {"branch", "remote", true, VALUE_REMOTE, "[.]"},
    {"core", "bare", false, VALUE_MOVED},
    {"core", "repositoryformatversion", false, VALUE_WORD, "0|1"},
    {"core", "sparsecheckout", false, VALUE_WORD, BOOLEAN},
    {"core", "sparsecheckoutcone", false, VALUE_WORD, BOOLEAN},
    {"core", "worktree", false, VALUE_MOVED},
    {"extensions", "partialclone", false, VALUE_REMOTE},
    {"extensions", "refstorage", false, VALUE_WORD, "files|reftable"},
    {"extensions", "relativeworktrees", false, VALUE_WORD, BOOLEAN},
    {"extensions", "worktreeconfig", false, VALUE_WORD, BOOLEAN},
    {"extensions", "*", false, VALUE_NONE},
    {"index", "sparse", false, VALUE_WORD, BOOLEAN},
    {"remote", "partialclonefilter", true, VALUE_WORD,
     FILTER "|combine:" FILTER "([+]" FILTER ")*"},
    {"remote", "promisor", true, VALUE_WORD, BOOLEAN},
};

struct flow_back {
    struct pool *pool;
    struct git_reader reader;
    const struct watched_path *host;
    const char *copy;

    struct stamp stamp; /* of the host's file, with `text` */
    const char *text;
    git_entries theirs, ours;
    strings remotes;            /* sorted: the host's */
    git_entries gained, lost;   /* all that the copy has and lacks */
    git_entries added, removed; /* those of them that flow */
    int error;
};

static const struct shared_key *key_of(const struct git_entry *entry)
{
    array_each (key, shared_keys)
        if (git_entry_is(entry, key->section, key->key) &&
            key->has_subsection == !!entry->subsection)
            return key;
    return NULL;
}

static bool matches(struct pool *pool, const char *words, const char *value)
{
    regex_t pattern;
    if (regcomp(&pattern, pool_printf(pool, "^(%s)$", words), REG_EXTENDED | REG_NOSUB) != 0)
        return false;
    bool is_match = regexec(&pattern, value, 0, NULL, 0) == 0;
    regfree(&pattern);
    return is_match;
}

static bool is_plain(struct flow_back *f, const struct git_entry *entry)
{
    struct pool *pool = f->pool;
    const struct shared_key *key = key_of(entry);
    const char *name = entry->subsection ? entry->subsection : "";
    if (!same(text_printable(pool, name), name) || strchr(name, '\\') ||
        (same(entry->section, "remote") && !sorted_contain(&f->remotes, name)))
        return false;
    if (key->kind == VALUE_KNOWN)
        vec_each (known, &f->theirs)
            if (key_of(known) == key && same(known->value, entry->value))
                return true;
    return (key->kind == VALUE_REMOTE && sorted_contain(&f->remotes, entry->value)) ||
           (key->words && strlen(entry->value) < PATH_MAX &&
            matches(pool, key->words, entry->value));
}

static bool may_be_removed(struct flow_back *f, const struct git_entry *entry)
{
    if (key_of(entry)->kind != VALUE_MOVED)
        return key_of(entry)->kind != VALUE_NONE;
    const char *other = path_join(f->pool, f->host->repo->common, "config.worktree");
    git_entries moved = git_config_read(&f->reader, other, "");
    const char *value = git_config_get(&moved, entry->section, entry->key);
    return value && same(value, entry->value) && !same(other, f->host->at.path);
}

static json_int_t add_to_count(json_t *counts, const char *key, int step)
{
    json_int_t count = json_integer_value(json_object_get(counts, key)) + step;
    json_object_set_new_nocheck(counts, key, allocated(json_integer(count)));
    return count;
}

/* The entries of `these` that `others` lacks. One that is repeated counts each time. */
static git_entries lacking(struct pool *pool, const git_entries *these, const git_entries *others)
{
    json_t *unmatched = allocated(json_object());
    git_entries found = {0};
    vec_each (entry, others)
        add_to_count(unmatched, git_entry_identity(pool, entry), 1);
    vec_each (entry, these)
        if (add_to_count(unmatched, git_entry_identity(pool, entry), -1) < 0)
            vec_push(pool, &found, *entry);
    json_decref(unmatched);
    return found;
}

/* A branch's remote and its ref mean something only together, so they flow together. */
static const char *group_of(struct pool *pool, const struct git_entry *entry)
{
    return git_entry_is(entry, "branch", "remote") || git_entry_is(entry, "branch", "merge")
               ? pool_printf(pool, "upstream %s", entry->subsection)
               : git_entry_name(pool, entry);
}

static void find_remotes(struct flow_back *f)
{
    git_files files = {0};
    (void)git_files_read(&f->reader, f->host->repo->common, "config", &files);
    f->remotes.count = 0;
    vec_each (file, &files)
        vec_each (entry, &file->entries)
            if (git_entry_is_remote(entry))
                vec_push(f->pool, &f->remotes, entry->subsection);
    vec_sort(&f->remotes, compare_strings);
}

/* Parses both files. A copy that is cut short or lacks its version may be half written. */
static bool read_both(struct flow_back *f)
{
    struct pool *pool = f->pool;
    AUTO_FD int fd = open_direct(AT_FDCWD, f->copy, O_RDONLY | O_NONBLOCK);
    buffer own = {0};
    f->stamp = stamp_at(AT_FDCWD, f->host->at.path, AT_SYMLINK_NOFOLLOW);
    f->text = git_file_text(&f->reader, f->host->at.path, "", CONFIG_LIMIT);
    f->theirs = f->ours = (git_entries){0};
    return S_ISREG(f->stamp.mode) && strlen(f->text) == f->stamp.size && fd >= 0 &&
           fd_read_all(pool, fd, CONFIG_LIMIT, &own) == 0 && !same(f->text, buffer_text(&own)) &&
           git_config_scan(pool, buffer_text(&own), &f->ours) == own.count &&
           git_config_scan(pool, f->text, &f->theirs) == f->stamp.size &&
           (git_config_get(&f->ours, "core", "repositoryformatversion") ||
            !git_config_get(&f->theirs, "core", "repositoryformatversion"));
}

/* Returns whether anything can flow. */
static bool compare(struct flow_back *f)
{
    struct pool *pool = f->pool;
    strings held = {0};
    f->gained = f->added = f->removed = (git_entries){0};
    if (!read_both(f))
        return false;
    f->gained = lacking(pool, &f->ours, &f->theirs);
    f->lost = lacking(pool, &f->theirs, &f->ours);
    if (f->gained.count)
        find_remotes(f);
    vec_each (entry, &f->gained)
        if (key_of(entry) && !is_plain(f, entry))
            vec_push(pool, &held, group_of(pool, entry));
    /* The host keeps a remote that the command has removed or renamed, and keeps it whole. */
    vec_each (entry, &f->lost)
        if (git_entry_is_remote(entry))
            vec_push(pool, &held, pool_printf(pool, "remote %s", entry->subsection));
    vec_sort(&held, compare_strings);
    vec_each (entry, &f->gained)
        if (key_of(entry) && !sorted_contain(&held, group_of(pool, entry)))
            vec_push(pool, &f->added, *entry);
    vec_each (entry, &f->lost)
        if (key_of(entry) && !sorted_contain(&held, group_of(pool, entry)) &&
            may_be_removed(f, entry) &&
            !(entry->subsection &&
              sorted_contain(&held, pool_printf(pool, "%s %s", entry->section, entry->subsection))))
            vec_push(pool, &f->removed, *entry);
    return f->added.count || f->removed.count;
}

/* As git does, this drops a section that has lost its last line. */
static const char *without_empty_sections(struct pool *pool, const char *text)
{
    git_entries outline = {0}, empty = {0};
    (void)git_config_outline(pool, text, &outline);
    vec_each (entry, &outline)
        if (!entry->key && text[entry->end] == '\n' && strchr("[", text[entry->end + 1]))
            vec_push(pool, &empty, *entry);
    return git_config_without(pool, text, &empty);
}

static void write_host(void *context)
{
    struct flow_back *f = context;
    struct pool *pool = f->pool;
    strings parts = {0};
    const char *last = "";
    if (!compare(f))
        return;
    vec_push(pool, &parts,
             without_empty_sections(pool, git_config_without(pool, f->text, &f->removed)));
    /* The second newline ends a last line that a backslash would continue. */
    if (**parts.items && (!has_suffix(*parts.items, "\n") || has_suffix(*parts.items, "\\\n")))
        vec_push(pool, &parts, "\n\n");
    vec_each (entry, &f->added) {
        const char *header = entry->subsection ? pool_printf(pool, "[%s %s]\n", entry->section,
                                                             git_quoted(pool, entry->subsection))
                                               : pool_printf(pool, "[%s]\n", entry->section);
        bool is_bare = !entry->value[strspn(entry->value, LETTERS DIGITS "/-_.:=+")];
        vec_push(pool, &parts,
                 pool_printf(pool, "%s\t%s = %s\n", same(header, last) ? "" : header, entry->key,
                             is_bare ? entry->value : git_quoted(pool, entry->value)));
        last = header;
    }
    if (git_config_overwrite(f->host->at.path, f->stamp, f->text, text_join(pool, &parts, "")) < 0)
        f->error = errno;
}

/* Git's own lock keeps the host's git from writing meanwhile. That git would fail on it, so it is
 * taken only once a renewal has shown that the difference is the command's. */
static void flow(struct flow_back *f, struct git_turn *t)
{
    const char *path = f->host->at.path;
    const char *lock = pool_printf(t->pool, "%s.lock", path_name(path));
    struct stamp before = f->stamp;
    struct error ignored;
    if (git_copy_renew(t->pool, f->copy, path, false, &ignored) < 0) {
        f->error = errno;
        return;
    }
    if (!compare(f))
        return;
    AUTO_FD int dir = open_direct(AT_FDCWD, path_parent(t->pool, path), O_PATH | O_DIRECTORY);
    errno = ESTALE;
    AUTO_FD int fd = stamp_equal(before, stamp_at(dir, path_name(path), AT_SYMLINK_NOFOLLOW))
                         ? open_direct(dir, lock, O_WRONLY | O_CREAT | O_EXCL)
                         : -1;
    if (fd < 0 || git_copy_change_host(t->pool, f->copy, path, false, write_host, f, &ignored) < 0)
        f->error = errno;
    if (fd >= 0)
        (void)unlinkat(dir, lock, 0);
    t->again =
        !t->is_last && (f->error == ESTALE ||
                        (f->error == EEXIST &&
                         stamp_age_ms(stamp_at(dir, lock, AT_SYMLINK_NOFOLLOW)) < STALE_LOCK_MS));
}

/* What cannot flow */

static void add_step(struct flow_back *f, strings *steps, const char *mode, const char *name,
                     const char *value)
{
    struct pool *pool = f->pool;
    vec_push(pool, steps,
             pool_printf(pool, "git config -f %s %s %s %s", text_for_shell(pool, f->host->at.path),
                         mode, text_for_shell(pool, name), text_for_shell(pool, value)));
}

/* The refs have moved already, so git remote rename would stumble over them. */
static void add_renames(struct flow_back *f, strings *steps, strings *old, strings *new)
{
    struct pool *pool = f->pool;
    vec_each (was, &f->lost)
        if (git_entry_is_remote(was))
            vec_each (url, &f->gained) {
                if (!git_entry_is_remote(url) || !same(url->value, was->value) ||
                    sorted_contain(&f->remotes, url->subsection) ||
                    strings_contain(old, was->subsection) || strings_contain(new, url->subsection))
                    continue;
                vec_push(pool, old, was->subsection);
                vec_push(pool, new, url->subsection);
                add_step(f, steps, "--rename-section",
                         pool_printf(pool, "remote.%s", was->subsection),
                         pool_printf(pool, "remote.%s", url->subsection));
            }
}

/* The name of the remote that the entry describes or refers to, or "". */
static const char *remote_of(const struct git_entry *entry)
{
    static const char *const own[] = {"url", "fetch", "promisor", "partialclonefilter"};
    array_each (key, own)
        if (git_entry_is(entry, "remote", *key) && entry->subsection)
            return entry->subsection;
    return git_entry_is(entry, "branch", "*remote") ||
                   git_entry_is(entry, "remote", "pushdefault") ||
                   git_entry_is(entry, "extensions", "partialclone")
               ? entry->value
               : "";
}

/* The host needs extensions, and all of each remote that was renamed, that took a renamed one's
 * name, or that owes it objects. */
static void add_settings(struct flow_back *f, strings *steps)
{
    struct pool *pool = f->pool;
    strings renamed = {0}, lacked = {0};
    git_entries candidates = {0};
    const char *name = "", *group = "";
    add_renames(f, steps, &lacked, &renamed);
    vec_each (entry, &f->ours)
        if (same(entry->section, "remote"))
            vec_push(pool, &candidates, *entry);
    vec_each (entry, &f->gained) {
        if (!same(entry->section, "remote"))
            vec_push(pool, &candidates, *entry);
        if ((git_entry_is(entry, "remote", "promisor") || same(entry->section, "extensions")) &&
            *remote_of(entry) && key_of(entry) && !is_plain(f, entry))
            vec_push(pool, &lacked, remote_of(entry));
    }
    vec_sort(&lacked, compare_strings);
    vec_each (entry, &candidates) {
        bool is_needed =
            *remote_of(entry) && strings_contain(&renamed, remote_of(entry))
                ? !git_entry_is_remote(entry)
                : sorted_contain(&lacked, remote_of(entry)) ||
                      (same(entry->section, "extensions") && key_of(entry) && !is_plain(f, entry));
        if (steps->count >= NEEDS_SHOWN || !(is_needed || same(group, group_of(pool, entry))))
            continue;
        const char *mode = same(name, git_entry_name(pool, entry)) ? "--add" : "--replace-all";
        name = git_entry_name(pool, entry);
        group = group_of(pool, entry);
        add_step(f, steps, mode, name, entry->value);
    }
}

/* A submodule is registered by its URL. The work tree may be a linked one. */
static void add_submodules(struct flow_back *f, strings *steps, const char *tree)
{
    struct pool *pool = f->pool;
    git_entries declared = git_config_read(&f->reader, tree, ".gitmodules");
    strings gained = {0};
    vec_each (entry, &f->gained)
        if (git_entry_is(entry, "submodule", "url") && entry->subsection)
            vec_push(pool, &gained, entry->subsection);
    vec_sort(&gained, compare_strings);
    vec_each (entry, &declared)
        if (git_entry_is(entry, "submodule", "path") && entry->subsection &&
            sorted_contain(&gained, entry->subsection) && steps->count < NEEDS_SHOWN)
            vec_push(pool, steps,
                     pool_printf(pool, "git -C %s submodule init -- %s", text_for_shell(pool, tree),
                                 text_for_shell(pool, entry->value)));
}

static const char *describe_needs(struct flow_back *f, const struct git_audit *a)
{
    const struct git_repo *repo = f->host->repo;
    const struct watched_path *top =
        a->workspace ? git_path_find(a, GIT_ENTRY, path_join(f->pool, a->workspace, ".git"), NULL)
                     : NULL;
    const char *tree =
        top && top->repo && same(top->repo->common, repo->common) ? a->workspace : repo->tree;
    strings steps = {0};
    add_settings(f, &steps);
    add_submodules(f, &steps, tree);
    if (!steps.count)
        return NULL;
    return pool_printf(
        f->pool,
        "outside the sandbox, the repository in %s is not whole without settings that "
        "hold inside only; if you trust them, add them with: %s",
        tree, text_join(f->pool, &steps, " && "));
}

bool git_shared_is_pending(const struct git_audit *audit, const struct watched_path *copy)
{
    AUTO_POOL struct pool pool = {0};
    return compare(&(struct flow_back){&pool, {&pool, audit->home}, copy->original, copy->at.path});
}

const char *git_shared_flow_back(struct git_turn *t)
{
    struct flow_back f = {t->pool, {t->pool, t->audit->home}, t->path->original, t->path->at.path};
    if (compare(&f) || f.gained.count)
        flow(&f, t);
    if (t->audit->stage != AUDIT_END || !t->path->has_changed || t->again)
        return NULL;
    if (f.error)
        return pool_printf(t->pool,
                           "%s lacks settings that describe the repository, because %s; the next "
                           "run here tries again",
                           f.host->at.path, f.error == EEXIST ? "it is locked" : strerror(f.error));
    return f.gained.count ? describe_needs(&f, t->audit) : NULL;
}
