/* Following links, and expanding globs. */
#include "disk.h"
#include "plan/glob.h"

TestSuite(resolve, .init = disk_begin, .fini = disk_end);
TestSuite(glob, .init = disk_begin, .fini = disk_end);

static struct resolved resolved(const char *path, const char *real, enum presence presence)
{
    struct resolved at;
    cr_assert_eq(path_resolve(&pool, on_disk(path), &at, &err), 0, "%s", err.text);
    cr_expect_str_eq(at.path, on_disk(real), "%s gave %s", path, at.path);
    cr_expect_eq(at.presence, presence, "%s", path);
    cr_expect_eq(at.inode != 0, presence == PATH_FOUND, "%s", path);
    return at;
}

Test(resolve, keeps_each_link_that_it_follows)
{
    make("a/ a/b/ a/b/f near=a/b far=@/near");
    cr_expect_eq(resolved("@/a/b/f", "@/a/b/f", PATH_FOUND).links.count, 0);
    struct resolved at = resolved("@/far/f", "@/a/b/f", PATH_FOUND);
    cr_assert_eq(at.links.count, 2);
    cr_expect_str_eq(at.links.items[1].path, on_disk("@/near"));
    cr_expect_str_eq(at.links.items[1].target, "a/b");
    cr_expect(S_ISREG(at.mode));
}

Test(resolve, takes_dot_dot_after_the_link)
{
    make("a/ a/b/ near=a/b");
    resolved("@/near/..", "@/a", PATH_FOUND);
    resolved("/../..", "/", PATH_FOUND);
}

Test(resolve, tells_what_could_be_made_from_what_could_not)
{
    make("a/ file dangling=a/new loop=loop");
    cr_expect_not(resolved("@/a/x/y", "@/a/x/y", PATH_MISSING).dead_end);
    cr_expect_not(resolved("@/dangling/y", "@/a/new/y", PATH_MISSING).dead_end);
    cr_expect(resolved("@/file/x/y", "@/file/x/y", PATH_MISSING).dead_end);
    cr_expect(resolved("@/loop/x", "@/loop/x", PATH_MISSING).dead_end);
}

Test(resolve, names_a_closed_folder_that_the_caller_could_open)
{
    make("closed/");
    cr_assert_eq(chmod(on_disk("@/closed"), 0), 0);
    if (geteuid() == 0)
        cr_skip_test("nothing is closed to root");
    cr_expect_str_eq(resolved("@/closed/x/y", "@/closed/x/y", PATH_BLOCKED).blocker,
                     on_disk("@/closed"));
}

static struct glob_result matches(const char *pattern, const char *paths)
{
    struct glob_result found;
    cr_assert_eq(glob_expand(&pool, on_disk(pattern), &found, &err), 0, "%s", err.text);
    const char *got = replace(text_join(&pool, &found.matches, " "), top, "@");
    cr_expect_str_eq(got, paths, "%s gave %s", pattern, got);
    return found;
}

Test(glob, wildcards_stay_in_one_name_and_match_a_leading_dot)
{
    make(".env a.env b/ b/c.env x* xy");
    matches("@/*.env", "@/.env @/a.env");
    matches("@/?/[a-c].env", "@/b/c.env");
    matches("@/x\\*", "@/x*");
    matches("@/none/*", "");
    matches("@/a.env/*", "");
}

Test(glob, two_stars_cross_any_number_of_folders_and_match_once)
{
    make("k a/ a/k a/b/ a/b/k");
    matches("@/**/k", "@/a/b/k @/a/k @/k");
    matches("@/**/**/*/**/k", "@/a/b/k @/a/k");
    matches("@/**/b/*", "@/a/b/k");
    matches("@/a/**", "@/a");
}

Test(glob, two_stars_follow_no_link)
{
    make("in/ out/ out/k in/link=../out in/self=. in/k=../out/k");
    matches("@/in/**/k", "@/in/k");
    matches("@/in/l*/k", "@/in/link/k");
}

Test(glob, reports_a_folder_that_could_hide_a_match)
{
    make("closed/ k");
    cr_assert_eq(chmod(on_disk("@/closed"), 0100), 0);
    if (geteuid() == 0)
        cr_skip_test("nothing is closed to root");
    struct glob_result found = matches("@/**/k", "@/k");
    cr_expect_str_eq(text_join(&pool, &found.closed, " "), on_disk("@/closed"));
}

Test(glob, refuses_what_is_past_its_limits)
{
    struct glob_result found;
    const char *deep = "@";
    for (int i = 0; i < 63; i++)
        deep = pool_printf(&pool, "%s/*", deep);
    cr_expect_eq(glob_expand(&pool, on_disk(deep), &found, &err), -1);
    cr_expect(strstr(err.text, "components"));
    for (int i = 0; i < 100; i++)
        make(pool_printf(&pool, "%d=.", i));
    cr_assert_eq(glob_expand(&pool, on_disk("@/*/*"), &found, &err), 0);
    cr_expect_eq(found.matches.count, 10000);
    make("more=.");
    cr_expect_eq(glob_expand(&pool, on_disk("@/*/*"), &found, &err), -1);
    cr_expect(strstr(err.text, "10,000"));
}
