/* Whole plans, from a policy and a tree on disk, with no namespace. */
#include "disk.h"
#include "plan/plan.h"
#include "plan/writable.h"

static struct caller caller;
static struct host_facts facts;
static struct plan plan;

static void begin(void)
{
    disk_begin();
    make("etc/ home/ data/ data/ws/ data/ws/sub/ data/other/ out/");
    caller = (struct caller){.uid = geteuid(), .user = "me", .home = on_disk("@/home"), .cwd = top};
}

TestSuite(rules, .init = begin, .fini = disk_end);

/* The lines are lines 5 and on of @/etc/p.ini. */
static int plan_for(const char *lines)
{
    const char *text = on_disk(pool_printf(
        &pool, "[paths]\ndata-root = @/data\nworkspace = @/data/ws\n[filesystem]\n%s\n", lines));
    AUTO_FD int fd = open(on_disk("@/etc/p.ini"), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    cr_assert_eq(fd_write_all(fd, text, strlen(text)), 0);
    struct request request = {"repo", "agent", .sources = {.system_dir = on_disk("@/etc")}};
    if (host_facts_gather(&pool, &caller, &request, &facts, &err) < 0 ||
        host_facts_complete(&pool, &facts, PURPOSE_RUN, &err) < 0)
        return -1;
    return plan_make(&pool, &facts, &plan, &err);
}

static void accepted(const char *lines)
{
    cr_assert_eq(plan_for(lines), 0, "%s: %s", lines, err.text);
}

static void refused(const char *lines, const char *message)
{
    cr_assert_eq(plan_for(lines), -1, "%s", lines);
    cr_expect(strstr(err.text, on_disk(message)), "%s: %s", lines, err.text);
}

static enum access access_to(const char *path)
{
    struct resolved at;
    cr_assert_eq(path_resolve(&pool, on_disk(path), &at, &err), 0);
    return layout_access(&plan.layout, &at, NULL);
}

Test(rules, the_defaults)
{
    make("home/.bun/ home/.ssh/");
    accepted("");
    cr_expect_eq(access_to("@/data/ws/sub"), ACCESS_WRITE);
    cr_expect_eq(access_to(plan.cache), ACCESS_WRITE);
    cr_expect_eq(access_to("@/data/other"), ACCESS_NONE);
    cr_expect_eq(access_to("@/home/.bun"), ACCESS_READ);
    cr_expect_eq(access_to("@/home/.ssh"), ACCESS_PRIVATE);
    cr_expect_eq(access_to("/usr"), ACCESS_READ);
}

Test(rules, policy_files_and_roots_are_never_writable)
{
    accepted("write = @\nwrite = @/data\nwrite = @/etc");
    cr_expect_eq(access_to("@/out"), ACCESS_WRITE);
    cr_expect_eq(access_to("@/etc/p.ini"), ACCESS_READ);
    cr_expect_eq(access_to("@/data/other"), ACCESS_NONE);
}

Test(rules, a_missing_write_path_is_planned_only_in_the_data_root)
{
    make("data/file");
    accepted("write = @/data/new/deep\nwrite = -@/out/new\nwrite = -@/data/file/x");
    cr_expect_eq(access_to("@/data/new/deep"), ACCESS_WRITE);
    cr_expect_neq(access_to("@/out/new"), ACCESS_WRITE);
    cr_expect_neq(access_to("@/data/file/x"), ACCESS_WRITE);
    cr_expect_eq(access(on_disk("@/data/new"), F_OK), -1);
    refused("write = @/out/new", "p.ini:5: the write path @/out/new does not exist");
    refused("write = @/data/file/x", "@/data/file/x");
}

Test(rules, proc_and_dev_are_not_for_rules_to_open)
{
    refused("write = /proc/sys", "the sandbox's own");
    refused("write = /dev", "the sandbox's own");
    refused("device = /dev/no-such-device", "does not exist");
    refused("device = /dev/fd", "leads out of /dev");
    accepted("device = /dev/no-such-device*");
}

Test(rules, a_rule_names_the_literal_path_and_the_matches)
{
    make("data/ws/[ab] data/ws/a data/ws/c");
    accepted("deny = @/data/ws/[ab]");
    cr_expect_eq(access_to("@/data/ws/[ab]"), ACCESS_NONE);
    cr_expect_eq(access_to("@/data/ws/a"), ACCESS_NONE);
    cr_expect_eq(access_to("@/data/ws/c"), ACCESS_WRITE);
}

Test(rules, a_link_that_no_run_could_plant_is_followed_and_shown)
{
    make("home/tool=../out data/ws/alias=sub");
    accepted("read = ~/tool\ndeny = @/data/ws/alias");
    cr_expect_eq(access_to("@/home/tool"), ACCESS_READ);
    cr_expect_eq(access_to("@/data/ws/sub"), ACCESS_NONE);
}

Test(rules, a_planted_link_never_widens)
{
    make("data/ws/away=../other data/ws/alias=sub out/first=../data/ws/away");
    refused("read = @/data/ws/away", "p.ini:5: the link @/data/ws/away leads to @/data/other");
    refused("write = @/data/ws/away/new", "could have planted");
    refused("read = @/out/first", "the link @/data/ws/away");
    refused("write = @/data/ws/alias\nprotect = @/data/ws/sub", "could have planted");
    refused("[home]\nskeleton = @/data/ws/away", "could have planted");
    accepted("write = @/data/ws/alias");
}

Test(rules, a_place_that_an_earlier_run_could_write_counts_until_it_is_gone)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    make("out/link=../data/other");
    accepted("read = @/out/link");
    cr_assert_eq(folder_open(&pool, facts.state, true, &state, &err), 0);
    cr_assert_eq(writable_record(&pool, &state, on_disk("@/out"), &err), 0);
    cr_assert_eq(writable_record(&pool, &state, on_disk("@/gone"), &err), 0);
    writable_tidy(&pool, &state);
    refused("read = @/out/link", "lies in @/out, where a run can write");
    cr_expect_null(writable_find(&pool, facts.state, on_disk("@/gone")));
}

Test(rules, crewrts_own_folders_stay_hidden)
{
    AUTO_FOLDER struct folder state = NO_FOLDER;
    accepted("");
    cr_assert_eq(folder_open(&pool, facts.state, true, &state, &err), 0);
    accepted("write = @/data/*");
    cr_expect_eq(access_to("@/data/other"), ACCESS_WRITE);
    cr_expect_eq(access_to(facts.state), ACCESS_NONE);
    cr_expect(strstr(text_join(&pool, &plan.warnings, "\n"), "crewrt's own folders"));
}

Test(rules, a_hidden_workspace_names_the_line_that_hides_it)
{
    refused("deny = @/data/ws", "the workspace @/data/ws is hidden by @/etc/p.ini:5");
}

Test(rules, a_loop_of_links_stops_no_run)
{
    make("data/ws/loop=loop");
    accepted("deny = @/data/ws/loop/secret\nprotect = @/data/ws/loop");
    cr_expect_eq(access_to("@/data/ws"), ACCESS_WRITE);
}
