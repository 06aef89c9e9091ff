/* Strings, numbers, JSON and paths as text. */
#include <criterion/criterion.h>

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"

Test(text, has_prefixes_and_suffixes)
{
    cr_expect_str_eq(after_prefix("abc", "a"), "bc");
    cr_expect_str_eq(after_prefix("abc", "abc"), "");
    cr_expect_null(after_prefix("a", "abc"));
    cr_expect(has_suffix("a.ini", ".ini") && has_suffix("a", ""));
    cr_expect_not(has_suffix("ini", ".ini") || has_suffix("a.ini~", ".ini"));
}

Test(text, splits_joins_and_trims)
{
    AUTO_POOL struct pool pool = {0};
    strings pieces = text_split(&pool, ":a::b c:", ':');
    cr_expect_str_eq(text_join(&pool, &pieces, "|"), "a|b c");
    cr_expect(strings_contain(&pieces, "b c") && !strings_contain(&pieces, "b"));
    cr_expect_str_eq(text_join(&pool, &(strings){0}, "|"), "");
    cr_expect_str_eq(text_trim(pool_strdup(&pool, " \t a b \r\n")), "a b");
    cr_expect_str_eq(text_trim(pool_strdup(&pool, "  ")), "");
}

Test(text, knows_utf8)
{
    static const char *const bad[] = {"\x80",         "caf\xe9",          "\xc0\xaf", "\xe2\x82",
                                      "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"};
    cr_expect(text_is_utf8("") && text_is_utf8("dé jà 語 \U0001f600"));
    array_each (text, bad)
        cr_expect_not(text_is_utf8(*text), "row %td", text - bad);
}

Test(text, is_made_printable)
{
    static const char *const rows[][2] = {
        {"a\033[2J\n\t\x7f", "a\\x1b[2J\\x0a\\x09\\x7f"},
        {" ~\u00a0é語\u2027\u202f\U0001f600", " ~\u00a0é語\u2027\u202f\U0001f600"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\x9b", "\\x9b"},
        {"\xe2\x80\xa8", "\\xe2\\x80\\xa8"},
        {"\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac"},
        {"\xe2\x81\xa6\xe2\x81\xa9", "\\xe2\\x81\\xa6\\xe2\\x81\\xa9"},
        {"\xe2\x82x", "\\xe2\\x82x"},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (row, rows)
        cr_expect_str_eq(text_printable(&pool, (*row)[0]), (*row)[1]);
}

Test(text, goes_into_json_whatever_its_bytes)
{
    json_auto_t *text = json_text("\"\n\xff"), *nothing = json_text(NULL);
    cr_expect_str_eq(json_string_value(text), "\"\n\\xff");
    cr_expect(json_is_null(nothing));
}

Test(text, finds_the_nearest_word)
{
    AUTO_POOL struct pool pool = {0};
    strings words = text_split(&pool, "deny read write protect", ' ');
    cr_expect_str_eq(text_nearest("dney", &words), "deny");
    cr_expect_str_eq(text_nearest("writ", &words), "write");
    cr_expect_str_eq(text_nearest("protected", &words), "protect");
    cr_expect_null(text_nearest("colour", &words));
    cr_expect_null(text_nearest(pool_printf(&pool, "%500s", "deny"), &words));
}

Test(text, hashes_as_fnv_1a)
{
    AUTO_POOL struct pool pool = {0};
    cr_expect_str_eq(text_hash(&pool, ""), "cbf29ce484222325");
    cr_expect_str_eq(text_hash(&pool, "foobar"), "85944171f73967e8");
    cr_expect_str_neq(random_word(&pool), random_word(&pool));
}

Test(text, reads_numbers)
{
    static const struct {
        bool (*parse)(const char *, uint64_t *);
        const char *text;
        uint64_t value;
    } rows[] = {
        {parse_count, "010", 10},           {parse_duration, "90", 90},
        {parse_duration, "90s", 90},        {parse_duration, "15 min", 900},
        {parse_duration, "2H", 7200},       {parse_duration, "30d", 2592000},
        {parse_size, "512M", 512ULL << 20}, {parse_size, "10 GiB", 10ULL << 30},
        {parse_size, "1kb", 1024},          {parse_size, "2T", 2ULL << 40},
    };
    array_each (row, rows) {
        uint64_t value = 0;
        cr_expect(row->parse(row->text, &value) && value == row->value, "%s", row->text);
    }
}

Test(text, refuses_what_is_not_quite_a_number)
{
    static const char *const bad[] = {"",
                                      "-1",
                                      "+1",
                                      " 1",
                                      "0x10",
                                      "1.5",
                                      "1,5",
                                      "1e3",
                                      "1h30",
                                      "1.5G",
                                      "5ms",
                                      "9007199254740992",
                                      "99999999999999999999999"};
    uint64_t value = 7;
    array_each (text, bad)
        cr_expect_not(parse_count(*text, &value) || parse_duration(*text, &value) ||
                          parse_size(*text, &value),
                      "%s", *text);
    cr_expect_not(parse_size("17179869184G", &value) || parse_duration("213503982334602d", &value));
    cr_expect_eq(value, 7);
}

Test(text, formats_sizes_and_times)
{
    AUTO_POOL struct pool pool = {0};
    cr_expect_str_eq(format_size(&pool, 1023), "1023B");
    cr_expect_str_eq(format_size(&pool, 1536), "1.5K");
    cr_expect_str_eq(format_size(&pool, UINT64_MAX), "16.0E");
    cr_expect_str_eq(format_time(&pool, 86401), "1970-01-02T00:00:01Z");
}

Test(path, is_cleaned_but_keeps_dot_dot)
{
    static const char *const rows[][2] = {
        {"", "/"},
        {"//", "/"},
        {"/./a//b/./", "/a/b"},
        {"/a/../b", "/a/../b"},
        {"/.a/...", "/.a/..."},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (row, rows)
        cr_expect_str_eq(path_clean(&pool, (*row)[0]), (*row)[1]);
}

Test(path, is_joined_and_taken_apart)
{
    AUTO_POOL struct pool pool = {0};
    cr_expect_str_eq(path_join(&pool, "/a", "./b/"), "/a/b");
    cr_expect_str_eq(path_join(&pool, "/a", "/b"), "/b");
    cr_expect_str_eq(path_join(&pool, "/", ""), "/");
    cr_expect_str_eq(path_parent(&pool, "/a/b"), "/a");
    cr_expect_str_eq(path_parent(&pool, "/a"), "/");
    cr_expect_str_eq(path_parent(&pool, "/"), "/");
    cr_expect_str_eq(path_name("/a/b"), "b");
    cr_expect_str_eq(path_name("b"), "b");
}

Test(path, is_compared_by_whole_components)
{
    static const char *const sorted[] = {"/", "/a", "/a/b", "/a/é", "/a b", "/a-b", "/ab", "/é"};
    cr_expect_str_eq(path_below("/a/b/c", "/a"), "b/c");
    cr_expect_str_eq(path_below("/a", "/a"), "");
    cr_expect_str_eq(path_below("/a", "/"), "a");
    cr_expect(!path_below("/ab", "/a") && !path_below("/a", "/a/b"));
    array_each (a, sorted)
        array_each (b, sorted)
            cr_expect_eq(path_compare(*a, *b) < 0, a < b, "%s and %s", *a, *b);
}

Test(path, stays_below)
{
    static const char *const bad[] = {"", "/a", ".", "..", "a/..", "a/./b", "../a"};
    cr_expect(path_stays_below("a/b") && path_stays_below("..a/.../.b"));
    array_each (path, bad)
        cr_expect_not(path_stays_below(*path), "%s", *path);
}
