/* Git's formats, and the judging of a changed config. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "copies/git_merge.h"
#include "git/disarm.h"
#include "git/index.h"
#include "scrub/git_config.h"

/* `listing` is as `git config --list` gives it, with | for a line break. */
static void expect_entries(const char *text, const char *listing)
{
    AUTO_POOL struct pool pool = {0};
    git_entries entries = git_config_parse(&pool, text);
    strings lines = {0};
    vec_each (e, &entries)
        vec_push(&pool, &lines,
                 pool_printf(&pool, "%s.%s%s%s=%s", e->section, e->subsection ? e->subsection : "",
                             e->subsection ? "." : "", e->key, e->value));
    cr_expect_str_eq(text_join(&pool, &lines, "|"), listing, "%s", text);
}

Test(git_config, names_fold_but_quoted_subsections)
{
    expect_entries("[Core]\nHooksPath = A", "core.hookspath=A");
    expect_entries("[includeIf \"gitdir:~/A]\"]path=x", "includeif.gitdir:~/A].path=x");
    expect_entries("[a \"q\\\"\\\\\\z\"]k=v", "a.q\"\\z.k=v");
    expect_entries("[A.B.c]k=v", "a.b.c.k=v");
    expect_entries("[a][b] k=1\n[c]flag\nk-2=", "b.k=1|c.flag=|c.k-2=");
}

Test(git_config, files_as_editors_save_them)
{
    expect_entries("\ufeff[a]\r\n\tk = v\r\n; k = no\r\n# [b]\r\n  l\t=\tw", "a.k=v|a.l=w");
    expect_entries("", "");
}

Test(git_config, values)
{
    expect_entries("[a]k = one two  # comment \\\nl = 2;x", "a.k=one two|a.l=2");
    expect_entries("[a]k = \" #;\"x\" \" ", "a.k= #;x ");
    expect_entries("[a]k = \\t\\n\\b\\\\\\\"", "a.k=\t\n\b\\\"");
    expect_entries("[a]k = one\\\n two\\\r\n[b]\nl=1", "a.k=one two[b]|a.l=1");
    expect_entries("[a]k = end\\", "a.k=end");
}

Test(git_config, reading_stops_where_git_would)
{
    static const char *const broken[] = {"[a]k=v\n[", "[a]k=v\n[b \"c\n\"]l=w", "[a]k=v\n=\nl=w",
                                         "[a]k=v\n[b \"\\"};
    array_each (text, broken) {
        AUTO_POOL struct pool pool = {0};
        expect_entries(*text, "a.k=v");
        cr_expect_lt(git_config_scan(&pool, *text, &(git_entries){0}), strlen(*text), "%s", *text);
    }
}

Test(git_config, the_last_value_counts)
{
    AUTO_POOL struct pool pool = {0};
    git_entries entries = git_config_parse(&pool, "[a]k=1\nk=2\n[a \"s\"]k=3\nl=4");
    cr_expect_str_eq(git_config_get(&entries, "a", "k"), "2");
    cr_expect_null(git_config_get(&entries, "a", "l"));
}

static const char *pointer(struct pool *pool, const char *text, const char *prefix)
{
    buffer bytes = {0};
    buffer_add(pool, &bytes, text, strlen(text));
    return git_pointer_parse(pool, &bytes, prefix);
}

Test(git_pointer, loses_only_its_line_end)
{
    AUTO_POOL struct pool pool = {0};
    cr_expect_str_eq(pointer(&pool, "gitdir: ../a b \r\n\n", "gitdir: "), "../a b ");
    cr_expect_str_eq(pointer(&pool, "../..", ""), "../..");
    cr_expect_null(pointer(&pool, "gitdir: \n", "gitdir: "));
    cr_expect_null(pointer(&pool, " gitdir: x", "gitdir: "));
}

/* An entry of version 2 or 3: stat data and a SHA-1, flags, the path, and padding to 8 bytes. */
static void add_entry(struct pool *pool, buffer *index, const char *flags, size_t flag_size,
                      const char *path)
{
    static const char zeros[60];
    buffer_add(pool, index, zeros, sizeof(zeros));
    buffer_add(pool, index, flags, flag_size);
    buffer_add(pool, index, path, strlen(path));
    buffer_add(pool, index, zeros, 8 - (sizeof(zeros) + flag_size + strlen(path)) % 8);
}

struct compared {
    struct pool pool;
    strings paths;
};

static void note_compared(const struct git_index_entry *entry, void *context)
{
    struct compared *c = context;
    if (entry->is_compared)
        vec_push(&c->pool, &c->paths, pool_strdup(&c->pool, entry->path));
}

Test(git_index, gives_what_git_compares_however_it_is_cut)
{
    AUTO_POOL struct pool pool = {0};
    buffer index = {0};
    buffer_add(&pool, &index, "DIRC\0\0\0\3\0\0\0\4", 12);
    add_entry(&pool, &index, "\0\2", 2, "ab");
    add_entry(&pool, &index, "\x80\7", 2, "assumed");
    add_entry(&pool, &index, "\x40\7\x40\0", 4, "skipped");
    add_entry(&pool, &index, "\0\5", 2, "z/end");
    size_t entries_end = index.count;
    buffer_add(&pool, &index, "01234567890123456789", 20);
    const unsigned char *bytes = (const unsigned char *)index.items;
    struct compared c = {0};
    cr_expect(git_index_parse(&pool, bytes, index.count,
                              &(struct git_index_walk){note_compared, &c, 20}));
    cr_expect_str_eq(text_join(&pool, &c.paths, " "), "ab z/end");
    for (size_t length = 0; length < entries_end; length++)
        cr_expect_not(
            git_index_parse(&pool, bytes, length, &(struct git_index_walk){note_compared, &c, 20}),
            "%zu", length);
    pool_release(&c.pool);
}

static void expect_merge(const char *base, const char *host, const char *copy, const char *listing)
{
    AUTO_POOL struct pool pool = {0};
    const char *merged = git_config_merge(&pool, base, host, copy, &(bool){0});
    expect_entries(merged, listing);
    cr_expect_str_eq(git_config_merge(&pool, host, host, merged, &(bool){0}), merged);
}

Test(git_merge, the_hosts_changes_win_and_the_commands_others_stay)
{
    expect_merge("[a]k=1", "[a]k=2", "[a]k=3\nl=4", "a.k=2|a.l=4");
    expect_merge("[a]k=1\nl=1", "[a]l=1", "[a]k=1\nl=2", "a.l=2");
    expect_merge("[a]k=1\nl=1", "[a]k=1\nl=2", "[a]l=1", "a.l=2");
    expect_merge("[a]k=1", "[a]k=1\n[b]m=1", "[a]k=1\nk=2\n[c \"x\\\"\"]flag",
                 "b.m=1|a.k=1|a.k=2|c.x\".flag=");
    expect_merge("[a]k=1", "[a]k=2", "[a]l=1\n[", "a.k=2");
}

/* The text less what would be taken out, if `trusted` was there before. */
static const char *disarmed(struct pool *pool, const char *trusted, const char *text)
{
    struct git_audit audit = {pool, "/nonexistent"};
    vec_push(pool, &audit.writable, "/nonexistent/work");
    git_entries old = git_config_parse(pool, trusted), now = git_config_parse(pool, text);
    struct watched_path file = {GIT_CONFIG, {"/nonexistent/work/config"}};
    struct git_turn turn = git_turn_of(&audit, &file, pool);
    git_entries suspects = git_config_suspects(&turn, &now, &old);
    return git_config_without(pool, text, &suspects);
}

#define BASE "[core]\nbare = false\nhooksPath = h\n[remote \"origin\"]\nurl = /srv/origin\n"

Test(git_change, everyday_ones_are_harmless)
{
    static const char *const texts[] = {
        BASE "# a comment",
        BASE "[extensions]refStorage = reftable",
        BASE "[remote \"b\"]url = /nonexistent/elsewhere",
        "",
        "[user]email = a@example.com\n" BASE,
        BASE "[branch \"x\"]remote = origin\nmerge = refs/heads/x\nvscode-merge-base = origin/main",
        BASE "[remote \"b\"]url = git@example.com:b\nfetch = +a:b\n[branch \"x\"]pushRemote = b",
        BASE "[remote \"b\"]url = https://example.com/b\npushurl = ssh://example.com/b",
    };
    AUTO_POOL struct pool pool = {0};
    array_each (text, texts)
        cr_expect_str_eq(disarmed(&pool, BASE, *text), *text);
}

Test(git_change, all_others_are_not)
{
    static const char *const texts[] = {
        BASE "[core]fsmonitor = x",
        BASE "[core]fsmonitor",
        BASE "[include]path = x",
        BASE "[extensions]refStorage = files:///some/path",
        BASE "[index]future = ../x",
        BASE "[unknown]key = x",
        BASE "[user]name = x\n[alias]st = !x",

        BASE "[branch \"x\"]remote = folder",
        BASE "[branch \"x\"]mergeOptions = -s x",
        BASE "[remote \"b\"]url = ./a:b",
        BASE "[remote \"b\"]url = ext::x",
        BASE "[remote \"b\"]url = file:///nonexistent/work/x",
        BASE "[remote \"b\"]url = /proc/self/cwd/x",
        BASE "[remote \"b\"]url = git@folder",
        BASE "[remote \"origin\"]receivepack = x",
        "[core]\nbare = false\nhooksPath = other\n[remote \"origin\"]\nurl = /srv/origin\n",
    };
    AUTO_POOL struct pool pool = {0};
    array_each (text, texts) {
        const char *rest = disarmed(&pool, BASE, *text);
        cr_expect_eq(git_config_parse(&pool, rest).count + 1, git_config_parse(&pool, *text).count,
                     "%s", *text);
        cr_expect_str_eq(disarmed(&pool, BASE, rest), rest);
    }
}
