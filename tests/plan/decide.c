/* The second pass of planning, on made-up facts, in a process that may look at no file. */
#include <criterion/criterion.h>
#include <seccomp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "files/files.h"
#include "plan/layout.h"
#include "plan/planner.h"

static struct pool pool;
static struct error err;
static struct caller caller = {1000, 1000, "ann", "/home/ann", .cwd = "/home/ann/src/app/lib"};
static struct host_facts facts;
static struct plan plan;
static struct planner p;

static struct resolved folder(const char *path)
{
    return (struct resolved){path, .mode = S_IFDIR};
}

static void want(enum mount_kind kind, unsigned flags, const char *path)
{
    struct resolved at = folder(path);
    rule_add(&p, kind, flags, &at,
             flags & RULE_BUILT_IN ? BY_DEFAULT : (struct origin){"f", LAYER_USER, 1});
}

/* Asking the host is fatal from here on. */
static void forbid_files(void)
{
    static const char *const calls[] = {
        "open",       "openat", "openat2",   "stat",       "lstat",    "newfstatat", "statx",
        "getdents64", "access", "faccessat", "faccessat2", "readlink", "readlinkat", "uname"};
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    array_each (call, calls)
        cr_assert_eq(
            seccomp_rule_add(filter, SCMP_ACT_KILL_PROCESS, seccomp_syscall_resolve_name(*call), 0),
            0);
    cr_assert_eq(seccomp_load(filter), 0);
    seccomp_release(filter);
}

static void begin(const char *text)
{
    struct policy_file file = {"f", LAYER_USER};
    struct policy_files files = {0};
    policy_parse(&pool, &file, text, strlen(text));
    vec_push(&pool, &files.list, file);
    facts = (struct host_facts){&caller,
                                .repo = "app",
                                .agent = "dev",
                                .home = folder("/home/ann"),
                                .workspace = folder("/home/ann/src/app"),
                                .run = "run",
                                .cache_choice = {"/cache", true}};
    struct variables variables = {&caller, "app", "dev", "/data", facts.workspace.path, "/cache"};
    cr_assert_eq(policy_select(&pool, &files, &variables, &facts.policy, &err), 0);
    for (enum stage stage = STAGE_DATA_ROOT; stage <= STAGE_RULES; stage++)
        cr_assert_eq(policy_resolve(&pool, &facts.policy, stage, &err), 0, "%s", err.text);
    p = planner_begin(&pool, &facts, &plan, &err);
    want(MOUNT_HIDE, RULE_BUILT_IN, "/");
    want(MOUNT_READ, RULE_BUILT_IN | RULE_SYSTEM, "/etc");
    want(MOUNT_HOME, RULE_BUILT_IN, "/home/ann");
    want(MOUNT_WRITE, 0, "/home/ann/src/app");
}

/* In a child, since the test itself must be able to report. Its status is 0 if the check holds. */
static void expect_plan(bool (*holds)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        forbid_files();
        syscall(SYS_exit_group, plan_decide(&p) == 0 && holds() ? 0 : 1);
    }
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_expect_eq(status, 0);
}

static enum access access_at(const char *path)
{
    struct resolved at = folder(path);
    return layout_access(&plan.layout, &at, NULL);
}

static bool has_the_usual_tree(void)
{
    return access_at("/srv") == ACCESS_NONE && access_at("/etc/hosts") == ACCESS_READ &&
           access_at("/home/ann/.tool") == ACCESS_PRIVATE &&
           access_at("/home/ann/src/api") == ACCESS_NONE &&
           access_at("/home/ann/src/app/x") == ACCESS_WRITE && same(plan.cwd, caller.cwd) &&
           plan.timeout == 60;
}

Test(decide, the_tree_and_the_limits)
{
    begin("[process]\ntimeout = 1m\n");
    expect_plan(has_the_usual_tree);
}

static bool starts_in_the_workspace(void)
{
    return same(plan.cwd, facts.workspace.path);
}

Test(decide, a_denied_current_folder_is_left)
{
    begin("");
    want(MOUNT_HIDE, 0, caller.cwd);
    expect_plan(starts_in_the_workspace);
}

static bool has_the_file(void)
{
    const struct mount *file = layout_mount_at(&plan.layout, "/etc/tool/config");
    return file->kind == MOUNT_TEXT && same(file->text, "last\n") &&
           layout_mount_at(&plan.layout, "/etc")->kind == MOUNT_MIRROR &&
           !environment_get(&plan.environment, "GONE");
}

Test(decide, a_new_file_holds_the_final_environment)
{
    begin("[environment]\nunset = GONE\n[file /etc/tool/config]\nline = ${inside:A}\nline = "
          "${inside:GONE}\n");
    variable_put(&p, "A", "first", BY_DEFAULT);
    variable_put(&p, "A", "last", BY_DEFAULT);
    variable_put(&p, "GONE", "x", BY_DEFAULT);
    vec_push(&pool, (new_paths *)plan_part(&plan, &files_feature),
             (struct new_path){{"/etc/tool/config", PATH_MISSING},
                               "/etc",
                               facts.policy.values[KEY_FILE_LINE].items});
    expect_plan(has_the_file);
}
