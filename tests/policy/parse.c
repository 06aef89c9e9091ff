/* From the text of a file to its settings and errors, with each of inih's traps. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "policy/parse.h"

static struct pool pool;

static void release(void)
{
    pool_release(&pool);
}

TestSuite(parse, .fini = release);

/* One line for each setting, and then for each error. */
static const char *parsed_bytes(const char *text, size_t length)
{
    struct policy_file file = {"f", LAYER_ADMIN};
    strings lines = {0};
    policy_parse(&pool, &file, text, length);
    vec_each (setting, &file.settings)
        vec_push(&pool, &lines,
                 pool_printf(&pool, "%u %s%s%s=%s", setting->origin.line,
                             setting->group ? setting->group : "", setting->group ? "." : "",
                             key_table[setting->key].name, setting->raw));
    vec_each (error, &file.errors)
        vec_push(&pool, &lines, finding_text(&pool, error));
    return text_join(&pool, &lines, "\n");
}

static const char *parsed(const char *text)
{
    return parsed_bytes(text, strlen(text));
}

static const char *repeated(char byte, size_t count)
{
    return memset(pool_alloc(&pool, count + 1), byte, count);
}

#define expect_error(result, at, words)                                                          \
    do {                                                                                         \
        const char *got = (result);                                                              \
        cr_expect(after_prefix(got, at) && strstr(got, words) && !strchr(got, '\n'), "%s", got); \
    } while (0)

Test(parse, takes_files_as_people_type_them)
{
    static const char *const texts[] = {
        "[filesystem]\ndeny = /é b\n",
        "[filesystem]\r\ndeny = /é b\r\n",
        "\ufeff[filesystem]\ndeny=/é b",
        "\ufeff\ufeff[filesystem]\n\ufeffdeny=/é b",
        "  [ FileSystem ]  ; why\n\tDENY\t=\t/é b \t\n\n  \n",
        "\f[filesystem]\n\u00a0 \u00a0deny = /é b\n",
        "[filesystem] # why\ndeny = \"/é b\"\n",
        "[filesystem]\ndeny = '/é b' ; it's \"so\"\n",
        "[filesystem]\ndeny = /é b # why\n",
        "[filesystem]\ndeny = /é b\t; why\n",
        "[filesystem]\ndeny: /é b\n# caf\xe9\n",
    };
    array_each (text, texts)
        cr_expect_str_eq(parsed(*text), "2 deny=/é b", "%s gave %s", *text, parsed(*text));
    cr_expect_str_eq(parsed("[Process]\nMax_Open_Files = 9"), "2 max-open-files=9");
    cr_expect_str_eq(parsed(""), "");
}

Test(parse, never_cuts_a_value)
{
    static const char *const rows[][2] = {
        {"deny = /a#b;c", "2 deny=/a#b;c"},
        {"deny = \"/a ;b #c\" ; d", "2 deny=/a ;b #c"},
        {"deny = /a=b:c", "2 deny=/a=b:c"},
        {"deny: /a=b", "2 deny=/a=b"},
        {"deny = /it's", "2 deny=/it's"},
        {"deny = '/a\"b '", "2 deny=/a\"b "},
        {"deny = \"/a, /b\"", "2 deny=/a, /b"},
        {"deny = /a, b/c ${repo}", "2 deny=/a, b/c ${repo}"},
    };
    array_each (row, rows)
        cr_expect_str_eq(parsed(pool_printf(&pool, "[filesystem]\n%s", (*row)[0])), (*row)[1]);
}

Test(parse, takes_assignments_in_each_usual_form)
{
    static const char *const values[] = {"A=b c", "A = b c ; d", "\"A=b c\"", "A=\"b c\" # d"};
    array_each (value, values)
        cr_expect_str_eq(parsed(pool_printf(&pool, "[environment]\nset = %s", *value)),
                         "2 set=A=b c");
    cr_expect_str_eq(parsed("[environment]\nset = A=#fff\nset = B="), "2 set=A=#fff\n3 set=B=");
}

Test(parse, never_makes_a_rule_of_a_long_comment)
{
    static const size_t splits[] = {199, 8194};
    array_each (split, splits)
        for (size_t length = *split - 5; length < *split + 5; length++)
            cr_expect_str_eq(parsed(pool_printf(&pool, "[filesystem]\n;%swrite = /\ndeny = /a",
                                                repeated('x', length))),
                             "3 deny=/a");
}

Test(parse, keeps_a_long_value_whole_or_refuses_it)
{
    const size_t limit = 8192;
    const char *value = repeated('x', limit - strlen("deny = /"));
    cr_expect_str_eq(parsed(pool_printf(&pool, "[filesystem]\ndeny = /%s\r\n", value)),
                     pool_printf(&pool, "2 deny=/%s", value));
    expect_error(parsed(pool_printf(&pool, "[filesystem]\ndeny = /%sx\n", value)),
                 "f:2: ", "longer than");
    expect_error(parsed(pool_printf(&pool, "[filesystem]\ndeny = /%s  write = /\n", value)),
                 "f:2: ", "longer than");
}

Test(parse, keeps_a_long_section_name_whole)
{
    const char *name = repeated('n', 100);
    cr_expect_str_eq(parsed(pool_printf(&pool, "[credential %s]\nfrom-env = K", name)),
                     pool_printf(&pool, "2 %s.from-env=K", name));
    expect_error(parsed(pool_printf(&pool, "[filesystem%60s]\ndeny = /a", "x")),
                 "f:1: ", "takes no name");
}

Test(parse, takes_no_line_for_a_continuation)
{
    cr_expect_str_eq(parsed("[filesystem]\nread = /a\n  deny = /b\n\v\fdeny = /c\n"
                            "  [network]\n  deny = d"),
                     "2 read=/a\n3 deny=/b\n4 deny=/c\n6 deny=d");
    cr_expect(strstr(parsed("[filesystem]\ndeny = /a\n  /b\n"), "\nf:3: expected KEY = VALUE"));
}

Test(parse, refuses_a_nul_and_utf16)
{
    static const char nul[] = "[filesystem]\ndeny = /a\0/b\n", comment[] = "# \0\n";
    expect_error(parsed_bytes(nul, sizeof(nul) - 1), "f:2: ", "NUL");
    expect_error(parsed_bytes(comment, sizeof(comment) - 1), "f:1: ", "NUL");
    expect_error(parsed_bytes("\xff\xfe[\0g\0", 6), "f:1: ", "UTF-16");
    expect_error(parsed_bytes("\xfe\xff\0[\0g", 6), "f:1: ", "UTF-16");
    expect_error(parsed_bytes("[\0g\0i\0", 6), "f:1: ", "UTF-16");
}

Test(parse, names_what_is_wrong_with_a_section)
{
    static const char *const rows[][2] = {
        {"[filesytem]", "did you mean 'filesystem'?"},
        {"[zzz]\nkey = value", "choose from match, policy"},
        {"[]", "unknown section"},
        {"[filesystem", "write a section as"},
        {"[filesystem] deny = /a", "alone on its line"},
        {"[credential]", "write [credential NAME]"},
        {"[file etc/x]", "absolute path"},
        {"[file /etc/../x]", "absolute path"},
        {"deny = /a", "before any section"},
        {"# old Mac\r[filesystem]\rdeny = /a\r", "carriage return"},
    };
    array_each (row, rows)
        expect_error(parsed((*row)[0]), "f:1: ", (*row)[1]);
}

Test(parse, names_what_is_wrong_with_a_line)
{
    static const char *const rows[][2] = {
        {"dney = /a", "did you mean 'deny'?"},
        {"allow = a", "belongs in [network]"},
        {"mode = none", "belongs in [cache] or [network]"},
        {"= /a", "unknown key ''"},
        {"deny /a", "expected KEY = VALUE"},
        {"deny =", "empty"},
        {"deny = \"\"", "empty"},
        {"deny = ; later", "empty"},
        {"deny = -", "empty"},
        {"deny = \"/a", "quote"},
        {"deny = \"/a\" \"/b\"", "one value a line"},
        {"deny = /a, /b", "one path a line"},
        {"deny = ~/a ~/b", "one path a line"},
        {"deny = /a,${workspace}/b", "one path a line"},
        {"deny = \u201c/a\u201d", "curly quote"},
        {"deny = /a\u00a0", "no-break space"},
        {"deny = /a\u00a0# why", "no-break space"},
        {"deny\u00a0= /a", "no-break space"},
        {"deny = /caf\xe9", "not UTF-8"},
    };
    array_each (row, rows)
        expect_error(parsed(pool_printf(&pool, "[filesystem]\n%s", (*row)[0])), "f:2: ", (*row)[1]);
}

Test(parse, goes_on_after_an_error)
{
    strings lines = text_split(&pool, parsed("[x]\n[git]\noops\nprotect = 2\nprotect = no"), '\n');
    cr_assert_eq(lines.count, 4);
    cr_expect_str_eq(lines.items[0], "5 protect=no");
    cr_expect(after_prefix(lines.items[1], "f:1:") && after_prefix(lines.items[2], "f:3:") &&
              after_prefix(lines.items[3], "f:4:"));
}

Test(parse, takes_an_option)
{
    static const char *const bad[] = {"deny=/a", "filesystem.deny", "match.repo=a", "x.y=z"};
    struct setting setting;
    struct error err;
    cr_assert_eq(policy_parse_option(&pool, "FileSystem.Deny=/a.b=c ;d", &setting, &err), 0);
    cr_expect(setting.key == KEY_DENY && same(setting.raw, "/a.b=c ;d"));
    cr_assert_eq(policy_parse_option(&pool, "credential.a.b.from_env=K", &setting, &err), 0);
    cr_expect(setting.key == KEY_FROM_ENV && same(setting.group, "a.b"));
    cr_assert_eq(policy_parse_option(&pool, "file /etc/a.conf.line=x", &setting, &err), 0);
    cr_expect_str_eq(setting.group, "/etc/a.conf");
    array_each (option, bad)
        cr_expect(policy_parse_option(&pool, *option, &setting, &err) < 0 &&
                      after_prefix(err.text, "-o "),
                  "%s", *option);
}
