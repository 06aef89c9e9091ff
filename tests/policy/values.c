/* Expansion, and the forms that values take. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "policy/expand.h"
#include "policy/values.h"

static struct pool pool;
static struct error err;

static void release(void)
{
    pool_release(&pool);
}

TestSuite(values, .fini = release);

struct row {
    enum key key;
    const char *raw, *expected;
};

static int resolve(struct setting *setting)
{
    struct caller caller = {.user = "me", .home = "/h[1]"};
    struct variables variables = {&caller, "acme/api", "bot", "/data", "/w*", "/cache"};
    caller.environment = text_split(&pool, "X=/x${home},EMPTY=,Q=a'b\"c\n", ',');
    variables.inside = text_split(&pool, "IN=side", ',');
    setting->origin = (struct origin){"f", LAYER_ADMIN, 7};
    return setting_resolve(&pool, setting, &variables, &err);
}

static struct setting resolved(enum key key, const char *raw)
{
    struct setting setting = {key, .raw = raw};
    cr_assert_eq(resolve(&setting), 0, "%s", err.text);
    return setting;
}

static void expect_texts(const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++)
        cr_expect_str_eq(resolved(row->key, row->raw).text, row->expected, "%s", row->raw);
}

static void expect_errors(const struct row *rows, size_t count)
{
    for (const struct row *row = rows; row < rows + count; row++) {
        cr_assert_eq(resolve(&(struct setting){row->key, .raw = row->raw}), -1, "%s", row->raw);
        cr_expect(after_prefix(err.text, "f:7: ") && strstr(err.text, row->expected), "%s",
                  err.text);
    }
}

Test(values, expand)
{
    static const struct row rows[] = {
        {KEY_READ, "~", "/h[1]"},
        {KEY_READ, "~/a/~", "/h[1]/a/~"},
        {KEY_READ, "${home}/${USER}/${repo}/${agent}", "/h[1]/me/acme/api/bot"},
        {KEY_READ, "${data_root}${workspace}${cache}", "/data/w*/cache"},
        {KEY_READ, "${env:X}/", "/x${home}"},
        {KEY_READ, "/$$a$${home}", "/$a${home}"},
        {KEY_WRITE, "-~/a", "/h[1]/a"},
        {KEY_ENV_SET, "A=~/b", "A=/h[1]/b"},
        {KEY_FILE_LINE, "~/${inside:IN}${if:inside:IN}", "~/side"},
        {KEY_FILE_LINE, "${json:env:Q}", "\"a'b\\\"c\\n\""},
        {KEY_FILE_LINE, "${shell:env:Q}", "'a'\\''b\"c\n'"},
    };
    expect_texts(rows, LENGTH(rows));
    cr_expect(resolved(KEY_WRITE, "-/a").optional && !resolved(KEY_WRITE, "/-a").optional);
    cr_expect_null(resolved(KEY_FILE_LINE, "a${if:inside:UNSET}").text);
}

Test(values, that_cannot_be_expanded_are_errors)
{
    static const struct row rows[] = {
        {KEY_READ, "${dataroot}", "did you mean ${data_root}?"},
        {KEY_READ, "${GOPATH}", "write ${env:GOPATH}"},
        {KEY_READ, "$HOME/a", "write ${NAME}"},
        {KEY_READ, "/a$", "$$ for a dollar"},
        {KEY_READ, "${home", "write ${NAME}"},
        {KEY_READ, "${env:}", "no variable's name"},
        {KEY_READ, "${env:UNSET}/a", "UNSET is not set"},
        {KEY_READ, "${env:EMPTY}/a", "EMPTY is empty"},
        {KEY_READ, "${inside:IN}", "only in [file PATH]"},
        {KEY_READ, "~other/a", "not absolute"},
        {KEY_FROM_ENV, "${if:home}", "expands to nothing"},
        {KEY_DATA_ROOT, "${data_root}/a", "cannot be used here"},
        {KEY_WORKSPACE, "${cache}", "cannot be used here"},
        {KEY_MATCH_AGENT, "${repo}", "cannot be used here"},
    };
    expect_errors(rows, LENGTH(rows));
}

Test(values, are_patterns_only_where_typed)
{
    struct setting flag = {KEY_READ, .raw = "/${home}/*", .literal = true};
    cr_expect_null(resolved(KEY_DENY, "${workspace}/a").pattern);
    cr_expect_str_eq(resolved(KEY_DENY, "${workspace}/*.pem").pattern, "/w\\*/*.pem");
    cr_expect_str_eq(resolved(KEY_DENY, "~/**/a").pattern, "/h\\[1]/**/a");
    cr_expect_null(resolved(KEY_WORKSPACE, "/a*").pattern);
    cr_expect(resolve(&flag) == 0 && same(flag.text, flag.raw) && !flag.pattern);
}

Test(values, say_which_variables_they_use)
{
    cr_expect(setting_uses(&(struct setting){KEY_DENY, .raw = "-~/a"}, USES_HOME));
    cr_expect(setting_uses(&(struct setting){KEY_DENY, .raw = "/${ENV:A}"}, USES_ENV));
    cr_expect(setting_uses(&(struct setting){KEY_DENY, .raw = "/${Repo}"}, USES_RUN));
    cr_expect_not(setting_uses(&(struct setting){KEY_DENY, .raw = "/~/$${repo}/${user}"}, ~0U));
}

Test(values, have_one_spelling)
{
    static const struct row rows[] = {
        {KEY_NESTING, "TRUE", "yes"},
        {KEY_NESTING, "On", "yes"},
        {KEY_NESTING, "1", "yes"},
        {KEY_NESTING, "false", "no"},
        {KEY_NESTING, "off", "no"},
        {KEY_NESTING, "0", "no"},
        {KEY_NET_MODE, "AllowList", "allowlist"},
        {KEY_DENY, "//a/./b/", "/a/b"},
        {KEY_CACHE_ENV, "A=b//c/", "A=b/c"},
        {KEY_NET_ALLOW, "*.Example.COM.", "*.example.com"},
        {KEY_NET_PUBLISH, "80", "80:80"},
        {KEY_HEADER, "Authorization:Bearer", "Authorization: Bearer"},
        {KEY_DENY_SYSCALL, "IO-uring-setup", "io_uring_setup"},
    };
    expect_texts(rows, LENGTH(rows));
}

Test(values, give_numbers)
{
    cr_expect_eq(resolved(KEY_TIMEOUT, "2h").number, 7200);
    cr_expect_eq(resolved(KEY_TIMEOUT, "0").number, NO_LIMIT);
    cr_expect_eq(resolved(KEY_CACHE_MAX_IDLE, "0s").number, 0);
    cr_expect_eq(resolved(KEY_CACHE_MAX_SIZE, "OFF").number, NO_LIMIT);
    cr_expect_eq(resolved(KEY_TMP_SIZE, "1k").number, 1024);
    cr_expect_eq(resolved(KEY_HOME_SCOPE, "run").number, SCOPE_RUN);
    cr_expect_eq(resolved(KEY_NET_PUBLISH, "1:2").number, 1 << 16 | 2);
}

Test(values, that_are_bad_say_what_to_write)
{
    static const struct row rows[] = {
        {KEY_NESTING, "maybe", "no, user, yes"},
        {KEY_CACHE_SCOPE, "run", "choose from repo, agent"},
        {KEY_DENY, ".env", "${workspace}"},
        {KEY_DEVICE, "/dev/../etc", "under /dev"},
        {KEY_DEVICE, "/dev", "under /dev"},
        {KEY_CACHE_PATH, "../bin", "relative to the cache"},
        {KEY_CACHE_ENV, "A=/b", "NAME=SUBDIR"},
        {KEY_CACHE_MAX_IDLE, "30", "30d"},
        {KEY_TIMEOUT, "soon", "90s"},
        {KEY_TMP_SIZE, "0", "above zero"},
        {KEY_MAX_PROCESSES, "-1", "whole number"},
        {KEY_ENV_KEEP, "A, B", "one variable's name a line"},
        {KEY_ENV_SET, "1A=b", "NAME=VALUE"},
        {KEY_NET_FORWARD, "65536", "1 to 65535"},
        {KEY_NET_PUBLISH, "1:2:3", "HOSTPORT:PORT"},
        {KEY_URL, "ftp://example.com", "https://"},
        {KEY_HEADER, "a: b c", "header's name"},
        {KEY_ALLOW_SYSCALL, "no_such_call", "system call"},
        {KEY_MATCH_REPO, "a, b", "one pattern a line"},
        {KEY_MATCH_REPO, "acme/", "no ID can match"},
        {KEY_MATCH_REPO, "{a}", "no ID can match"},
        {KEY_MATCH_COMMAND, "/usr/bin/claude", "base name"},
    };
    expect_errors(rows, LENGTH(rows));
}

Test(values, that_may_be_secret_are_not_repeated)
{
    static const enum key keys[] = {KEY_ENV_SET,  KEY_ENV_KEEP,  KEY_NET_UPSTREAM, KEY_URL,
                                    KEY_FROM_ENV, KEY_FROM_FILE, KEY_HEADER};
    array_each (key, keys) {
        cr_assert_eq(resolve(&(struct setting){*key, .raw = "a b=hunter2"}), -1);
        cr_expect_null(strstr(err.text, "hunter2"), "%s", err.text);
    }
}

Test(values, of_every_default_are_valid)
{
    for (enum key key = 0; key < KEY_COUNT; key++)
        if (key_table[key].preset)
            cr_expect_str_eq(resolved(key, key_table[key].preset).text, key_table[key].preset);
}

Test(values, ids_and_names)
{
    static const char *const bad[] = {"",   ".",    "..", "a/../b", "a/.", "/a",
                                      "a/", "a//b", "-a", "a b",    "é"};
    char longest[ID_MAX + 2] = "";
    array_each (id, bad)
        cr_expect_not(id_is_valid(*id), "%s", *id);
    cr_expect(id_is_valid("A.b_c-9/.d") && !name_is_valid("a/b") && name_is_valid("..a"));
    cr_expect(id_is_valid(memset(longest, 'a', ID_MAX)));
    cr_expect_not(id_is_valid(memset(longest, 'a', ID_MAX + 1)));
    cr_expect_str_eq(name_from(&pool, "-g++ x", 5), "_g___");
    cr_expect_str_eq(name_from(&pool, "..", 5), "_");
}
