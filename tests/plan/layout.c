/* From rules to mounts, on paths that are never on disk. */
#include <criterion/criterion.h>
#include <sys/stat.h>

#include "base/text.h"
#include "plan/planner.h"

static struct pool pool;
static struct plan plan;

static void release(void)
{
    pool_release(&pool);
}

TestSuite(layout, .fini = release);

/* KIND:PATH. The kinds are explain's, and `root`. A ~ before it makes it built in, and a ? after it
 * missing. */
static void add(const char *word)
{
    char *path = pool_strdup(&pool, word + (*word == '~'));
    const char *name = strsep(&path, ":");
    struct resolved at = {path, .mode = S_IFDIR};
    if (has_suffix(path, "?"))
        at = (struct resolved){strsep(&path, "?"), PATH_MISSING};
    bool root = same(name, "root");
    enum mount_kind kind = 0;
    while (!same(mount_kind_name(kind, NULL), root ? "deny" : name))
        kind++;
    bool by_default = *word == '~' || kind == MOUNT_HOME || kind == MOUNT_TEMP;
    rule_add(&(struct planner){&pool, .plan = &plan}, kind, root ? RULE_ROOT : 0, &at,
             (struct origin){"file", by_default ? LAYER_BUILT_IN : LAYER_USER, 1});
}

/* The rows after the first, each with its pins in brackets. */
static const char *rows(void)
{
    strings words = {0};
    layout_decide(&pool, &plan.layout);
    for (size_t i = 1; i < plan.layout.mounts.count; i++) {
        const struct mount *row = &plan.layout.mounts.items[i];
        const char *word =
            pool_printf(&pool, "%s:%s", mount_kind_name(row->kind, row->text), row->path);
        vec_each (pin, &row->pins)
            word = pool_printf(&pool, "%s[%s]", word, pin->path);
        vec_push(&pool, &words, word);
    }
    return text_join(&pool, &words, " ");
}

/* In both orders, and decided twice. */
static void expect(const char *rules, const char *mounts)
{
    strings words = text_split(&pool, rules, ' ');
    for (int backwards = 0; backwards < 2; backwards++) {
        plan = (struct plan){0};
        for (size_t i = 0; i < words.count; i++)
            add(words.items[backwards ? words.count - 1 - i : i]);
        for (int again = 0; again < 2; again++) {
            const char *got = rows();
            cr_expect_str_eq(got, mounts, "%s gave %s", rules, got);
        }
    }
}

static enum access access_to(const char *path)
{
    return layout_access(&plan.layout, &(struct resolved){path}, NULL);
}

Test(layout, a_read_at_or_under_a_write_is_skipped)
{
    expect("write:/a read:/a read:/a/b", "write:/a");
    expect("root:/d cache:/d/c read:/d/c/bun", "deny:/d cache:/d/c");
    expect("deny:/a read:/a/b write:/a/b/c", "deny:/a read:/a/b write:/a/b/c");
}

Test(layout, the_deepest_rule_decides)
{
    expect("write:/a deny:/a/b read:/a/b/c write:/a/b/c/d protect:/a/b/c/d/e write:/a/b/c/d/e/f",
           "write:/a deny:/a/b read:/a/b/c write:/a/b/c/d protect:/a/b/c/d/e write:/a/b/c/d/e/f");
    cr_expect_eq(access_to("/"), ACCESS_READ);
    cr_expect_eq(access_to("/a/x"), ACCESS_WRITE);
    cr_expect_eq(access_to("/a/b/x"), ACCESS_NONE);
    cr_expect_eq(access_to("/a/b/c/d/e/x"), ACCESS_READ);
    cr_expect_eq(access_to("/a/b/c/d/x"), ACCESS_WRITE);
}

Test(layout, on_one_path_deny_beats_protect_beats_write_beats_read)
{
    expect("deny:/a protect:/a write:/a read:/a", "deny:/a");
    expect("deny:/h protect:/h/a write:/h/a read:/h/a", "deny:/h protect:/h/a");
    expect("deny:/h write:/h/a read:/h/a", "deny:/h write:/h/a");
}

Test(layout, a_built_in_deny_yields_only_to_someone_elses_grant)
{
    expect("~deny:/a write:/a", "write:/a");
    expect("~deny:/a read:/a", "");
    expect("~deny:/a ~read:/a", "deny:/a");
    expect("~deny:/a protect:/a", "deny:/a");
    expect("~deny:/a read:/a/b", "deny:/a read:/a/b");
}

Test(layout, a_read_that_lifts_a_default_never_makes_it_writable)
{
    expect("write:/a ~deny:/a/b read:/a/b", "write:/a read:/a/b");
    expect("write:/a home:/a/u/me read:/a/u/me", "write:/a[u] read:/a/u/me");
    expect("write:/a tmp:/a/t read:/a/t", "write:/a read:/a/t");
}

Test(layout, roots_stay_denied)
{
    expect("root:/d write:/d read:/d", "deny:/d");
    expect("write:/a root:/a/d read:/a/d/x", "write:/a deny:/a/d read:/a/d/x");
    expect("root:/h home:/h write:/h", "home:/h");
}

Test(layout, the_private_home_and_tmp_are_no_write_rules)
{
    expect("home:/h ~read:/h/.bun tmp:/t read:/t/x", "home:/h read:/h/.bun tmp:/t read:/t/x");
    expect("home:/h ~read:/h", "home:/h");
    expect("home:/h deny:/h", "deny:/h");
    expect("home:/h write:/h", "write:/h");
}

Test(layout, a_protect_uncovers_nothing)
{
    expect("deny:/a protect:/a/b tmp:/t protect:/t/x protect:/usr", "deny:/a tmp:/t");
    expect("home:/h protect:/h/a read:/h/a/b", "home:/h protect:/h/a read:/h/a/b");
    cr_expect_null(layout_mount_at(&plan.layout, "/h/a")->source);
    cr_expect_eq(access_to("/h/a/x"), ACCESS_NONE);
    cr_expect_eq(access_to("/h/a/b"), ACCESS_READ);
}

Test(layout, missing_paths_are_skipped)
{
    expect("write:/a deny:/a/b? protect:/a/c? read:/x? write:/y?", "write:/a");
    vec_each (rule, &plan.layout.rules)
        if (rule->at.presence == PATH_MISSING)
            cr_expect_str_eq(rule->skipped, "it does not exist");
}

Test(layout, paths_are_compared_by_whole_components)
{
    expect("deny:/a read:/a/b deny:/a-b deny:/ab read:/abc",
           "deny:/a read:/a/b deny:/a-b deny:/ab");
    cr_expect_eq(access_to("/a/bc"), ACCESS_NONE);
    cr_expect_eq(access_to("/a.b"), ACCESS_READ);
}

Test(layout, each_folder_above_what_is_covered_is_pinned_once)
{
    expect("write:/w deny:/w/a/b/x protect:/w/a/b/y deny:/w/a/bc/z deny:/w/top",
           "write:/w[a][a/b][a/bc] deny:/w/a/b/x protect:/w/a/b/y deny:/w/a/bc/z deny:/w/top");
    expect("write:/w home:/w/users/me", "write:/w[users] home:/w/users/me");
    expect("write:/w pin:/w/a/b pin:/w/c/d? pin:/w", "write:/w[a][a/b][c]");
}

Test(layout, what_must_stay_missing_is_listed_only_where_it_could_be_made)
{
    static const char *const words[] = {"protect:/w/a?", "protect:/w/a/b?", "protect:/w/c",
                                        "protect:/usr/d?"};
    add("write:/w");
    array_each (word, words) {
        add(*word);
        vec_last(&plan.layout.rules)->flags |= RULE_ABSENT;
    }
    cr_expect_str_eq(rows(), "write:/w protect:/w/c");
    cr_expect_str_eq(text_join(&pool, &plan.layout.absent, " "), "/w/a");
}

Test(layout, ten_thousand_rules_give_as_many_rows_and_pins)
{
    add("write:/w");
    for (int i = 0; i < 10000; i++)
        add(pool_printf(&pool, "deny:/w/shared/%d/x", i));
    layout_decide(&pool, &plan.layout);
    cr_expect_eq(plan.layout.mounts.count, 10002);
    cr_expect_eq(plan.layout.mounts.items[1].pins.count, 10001);
    cr_expect_eq(access_to("/w/shared/9999/x/y"), ACCESS_NONE);
    cr_expect_eq(access_to("/w/shared/9999/y"), ACCESS_WRITE);
}
