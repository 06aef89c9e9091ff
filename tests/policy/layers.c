/* Matching, merging and locks, on files that are never on disk. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "policy/lock.h"

#define LOCK "[policy]\nlocked = yes\n"

static struct pool pool;
static struct error err;
static struct policy policy;

static void release(void)
{
    pool_release(&pool);
}

TestSuite(layers, .fini = release);

/* For the repo acme/api, the agent bot and the command sh, with one file in each of three layers.
 */
static int merge(const char *built_in, const char *admin, const char *user)
{
    static const struct caller caller = {.user = "me", .home = "/h", .passwd_home = "/account"};
    static const char *const names[] = {"built-in", "admin", "user"};
    const char *texts[] = {built_in, admin, user};
    struct variables variables = {&caller, "acme/api", "bot", "/data", "/w", "/cache"};
    struct policy_files files = {0};
    for (enum layer layer = LAYER_BUILT_IN; layer <= LAYER_USER; layer++) {
        struct policy_file file = {names[layer], layer};
        policy_parse(&pool, &file, texts[layer], strlen(texts[layer]));
        cr_assert_eq(file.errors.count, 0, "%s", file.errors.items[0].message);
        vec_push(&pool, &files.list, file);
    }
    vec_push(&pool, &variables.command, "sh");
    int result = policy_select(&pool, &files, &variables, &policy, &err);
    for (enum stage stage = STAGE_DATA_ROOT; stage <= STAGE_FILES && result == 0; stage++)
        result = policy_resolve(&pool, &policy, stage, &err);
    return result;
}

static const char *values_of(enum key key)
{
    strings texts = {0};
    setting_each (setting, &policy, key)
        vec_push(&pool, &texts, setting->text);
    return text_join(&pool, &texts, " ");
}

Test(layers, built_in_policies_have_no_errors)
{
    struct error problem;
    cr_assert_not_null(built_in_policies[0].path);
    for (const struct built_in_policy *each = built_in_policies; each->path; each++) {
        struct policy_file file = policy_built_in(&pool, each);
        cr_expect(file.settings.count, "%s", each->path);
        vec_each (setting, &file.settings)
            cr_expect(setting_check(setting, &problem) == 0, "%s", problem.text);
    }
}

Test(layers, match_needs_one_value_of_every_key)
{
    static const struct {
        const char *lines;
        bool applies;
    } rows[] = {
        {"", true},
        {"repo = acme/*", true},
        {"repo = a*i", true},
        {"repo = acme", false},
        {"repo = ACME/api", false},
        {"repo = x\nrepo = acme/api", true},
        {"repo = acme/api\nagent = x", false},
        {"repo = *\nagent = b?t\nuser = [lm]e\ncommand = sh", true},
        {"command = bot", true},
        {"agent = sh", false},
        {"user = root", false},
    };
    array_each (row, rows) {
        const char *text = pool_printf(&pool, "[filesystem]\ndeny = /a\n[match]\n%s", row->lines);
        cr_assert_eq(merge("", text, ""), 0);
        cr_expect_str_eq(values_of(KEY_DENY), row->applies ? "/a" : "", "%s", row->lines);
    }
}

Test(layers, lists_add_up_and_the_last_value_wins)
{
    cr_assert_eq(merge("[filesystem]\ndeny = /a\ntmp-size = 1", "[filesystem]\ntmp-size = 3",
                       "[filesystem]\ndeny = /b\ntmp-size = 4\ntmp-size = 2"),
                 0);
    cr_expect_str_eq(values_of(KEY_DENY), "/a /b");
    cr_expect_eq(policy_number(&policy, KEY_TMP_SIZE), 2);
    cr_expect_str_eq(policy_get(&policy, KEY_CACHE_MAX_IDLE)->text, "30d");
}

Test(layers, an_allow_that_is_not_built_in_makes_allowlist_the_default)
{
    cr_assert_eq(merge("[network]\nallow = a", "", ""), 0);
    cr_expect_eq(policy_network_mode(&policy, LAYER_FLAG, NULL), NETWORK_PUBLIC);
    cr_assert_eq(merge("", "", "[network]\nallow = a"), 0);
    cr_expect_eq(policy_network_mode(&policy, LAYER_FLAG, NULL), NETWORK_ALLOWLIST);
    cr_assert_eq(merge("", "[network]\nmode = public", "[network]\nallow = a"), 0);
    cr_expect_eq(policy_network_mode(&policy, LAYER_FLAG, NULL), NETWORK_PUBLIC);
}

/* What a lock with nothing else in it refuses. */
static const struct widening {
    enum key key;
    const char *value;
} widenings[] = {
    {KEY_LOCKED, "no"},          {KEY_DATA_ROOT, "/x"},
    {KEY_CACHE_ROOT, "/x"},      {KEY_CACHE_ENV, "A=b"},
    {KEY_CACHE_MAX_IDLE, "31d"}, {KEY_CACHE_MAX_TEMP_AGE, "off"},
    {KEY_HOME_SCOPE, "agent"},   {KEY_GIT_PROTECT, "no"},
    {KEY_NET_MODE, "host"},      {KEY_NET_UPSTREAM, "environment"},
    {KEY_NESTING, "yes"},        {KEY_ALLOW_SYSCALL, "bpf"},
};

Test(layers, a_lock_refuses_each_widening)
{
    array_each (row, widenings) {
        const struct key_info *key = &key_table[row->key];
        const char *text = pool_printf(&pool, "[%s]\n%s = %s", key->section, key->name, row->value);
        cr_expect_eq(merge("", "", text), 0, "%s", err.text);
        cr_assert_eq(merge("", LOCK, text), -1, "%s", text);
        cr_expect(after_prefix(err.text, "user:2: ") && strstr(err.text, "by admin:2,"), "%s",
                  err.text);
    }
}

Test(layers, only_these_keys_are_free_under_a_lock)
{
    strings names = {0};
    array_each (key, key_table)
        if (key->narrowing == NARROW_ALWAYS)
            vec_push(&pool, &names, pool_printf(&pool, "%s.%s", key->section, key->name));
    cr_expect_str_eq(
        text_join(&pool, &names, " "),
        "policy.lock filesystem.deny filesystem.protect filesystem.watch "
        "filesystem.except toolchain.cache cache.withhold cache.host home.login draft.name "
        "draft.conversations environment.keep environment.set "
        "environment.unset network.deny hosts.host filesystem.secret process.deny-syscall "
        "suggest.secret suggest.secret-settings suggest.agent-folder suggest.agent-secret");
}

Test(layers, a_lock_lets_later_layers_narrow_and_restate)
{
    static const struct {
        const char *section, *locked, *later;
        int result;
    } rows[] = {
        {"process", "timeout = 1h", "timeout = 3600", 0},
        {"process", "timeout = 1h", "timeout = 5m\ntimeout = 10m", 0},
        {"process", "timeout = 1h", "timeout = 61m", -1},
        {"process", "timeout = 1h", "timeout = 0", -1},
        {"process", "timeout = 1h", "timeout = off\ntimeout = 1m", -1},
        {"process", "nesting = yes", "nesting = no", 0},
        {"process", "max-processes = 9", "max-processes = 10", -1},
        {"process", "max-open-files = 9", "max-open-files = off", -1},
        {"filesystem", "tmp-size = 1G", "tmp-size = 1025M", -1},
        {"filesystem", "read = /a", "read = /a/./", 0},
        {"filesystem", "read = /a", "read = /a/b", -1},
        {"filesystem", "read = /a", "write = /a", -1},
        {"filesystem", "read = /a/*", "read = /a/*", 0},
        {"filesystem", "read = /a/[b]", "read = /a/*", -1},
        {"filesystem", "read = ${workspace}", "read = /w", 0},
        {"filesystem", "", "device = /dev/kvm", -1},
        {"filesystem", "", "copy = /a", -1},
        {"cache", "fallback = no", "fallback = yes", -1},
        {"cache", "max-size = 1G", "max-size = off", -1},
        {"cache", "", "scope = Repo", 0},
        {"home", "", "skeleton = /a", -1},
        {"paths", "", "workspace = /a", 0},
        {"paths", "workspace = /a", "workspace = /a/b", -1},
        {"paths", "data-root = /a\ndata-root = /b", "data-root = /a", -1},
        {"network", "", "mode = allowlist", 0},
        {"network", "", "allow = a", -1},
        {"network", "allow = a", "mode = public", -1},
        {"network", "allow = a", "allow = A.\nmode = none\ndeny = a", 0},
        {"network", "allow = a", "allow = a:22", -1},
        {"network", "mode = none", "mode = allowlist", -1},
        {"network", "forward = 80", "forward = 81", -1},
        {"network", "publish = 80", "publish = 81:80", -1},
        {"credential c", "url = http://a", "url = http://b", -1},
        {"credential c", "from-env = A", "from-file = /a", -1},
        {"file /a", "line = a", "line = b", -1},
    };
    array_each (row, rows)
        cr_expect_eq(merge("", pool_printf(&pool, LOCK "[%s]\n%s", row->section, row->locked),
                           pool_printf(&pool, "[%s]\n%s", row->section, row->later)),
                     row->result, "%s, then %s", row->locked, row->later);
    cr_expect_eq(merge("", LOCK "[credential a]\nfrom-env = A", "[credential b]\nfrom-env = A"),
                 -1);
}

Test(layers, a_locked_key_holds_against_the_ways_round_it_and_no_more)
{
    static const struct {
        const char *lock, *admin, *later;
        int result;
    } rows[] = {
        {"network.allow", "[network]\nallow = a", "[network]\nallow = b", -1},
        {"network.allow", "[network]\nallow = a", "[network]\nmode = public", -1},
        {"network.allow", "[network]\nallow = a", "[network]\nupstream = b:80", -1},
        {"network.allow", "[network]\nallow = a", "[credential c]\nurl = http://b", -1},
        {"network.allow", "[network]\nallow = a", "[network]\nmode = none\npublish = 80", 0},
        {"Network.Mode", "[network]\nmode = allowlist", "[network]\nallow = b", 0},
        {"network.mode", "[network]\nmode = allowlist", "[network]\nallow = *", -1},
        {"network.deny", "[network]\ndeny = a", "[network]\nmode = host", -1},
        {"network.deny", "[network]\nallow = b", "[network]\nmode = public\ndeny = c", 0},
        {"network.forward", "", "[network]\nallow = localhost:5432", -1},
        {"network.forward", "", "[network]\nallow = a:5432", 0},
        {"network.forward", "", "[network]\nallow = 127.0.0.0/8:5432", -1},
        {"network.forward", "", "[network]\nallow = localhost:5432-5433", -1},
        {"network.forward", "", "[hosts l]\nhost = localhost:1\n[network]\nallow = @l", -1},
        {"network.allow", "[network]\nallow = a", "[network]\naudit = yes", -1},
        {"network.mode", "[network]\nmode = allowlist", "[network]\naudit = yes", -1},
        {"network.allow", "[network]\nallow = a", "[network]\naudit = no", 0},
        {"network.allow", "[hosts l]\nhost = a\n[network]\nallow = @l", "[network]\nallow = @l", 0},
        {"network.allow", "[hosts l]\nhost = a\n[network]\nallow = @l",
         "[hosts l]\nhost = b\n[network]\nallow = @l", -1},
        {"draft.name", "[draft]\nname = a", "[draft]\nname = b", -1},
        {"draft.name", "[draft]\nname = a", "[draft]\nname = a", 0},
        {"draft.name", "[draft]\nname = a", "[filesystem]\nwrite = /a", -1},
        {"*", "", "[draft]\nname = b", 0},
        {"credential.*", "[credential c]\nurl = http://a", "[credential c]\nmethod = GET", 0},
        {"credential.*", "[credential c]\nurl = http://a", "[credential d]\nmethod = GET", -1},
        {"credential.url", "[credential c]\nurl = http://a\nmethod = GET",
         "[credential c]\nmethod = PUT", -1},
        {"credential.url", "[credential c]\nurl = http://a", "[credential c]\nfrom-command = a",
         -1},
        {"filesystem.read", "", "[filesystem]\nscrubbed = /a", -1},
        {"filesystem.scrubbed", "", "[excerpt e]\nkeep = *", -1},
        {"filesystem.scrubbed", "", "[names n]\nkind = harmless token", -1},
        {"process.timeout", "", "[process]\nkill-after = 1h", -1},
        {"*", "[process]\nmax-memory = 2G", "[process]\nmax-memory = 1G\nmax-cpu = 50%", 0},
        {"*", "[process]\nmax-memory = 2G", "[process]\nmax-memory = off", -1},
        {"network.*", "", "[network]\npublish = 80", -1},
        {"network.*", "", "[process]\nnesting = yes", 0},
        {"process.nesting", "[process]\nnesting = user", "[process]\nnesting = yes", -1},
        {"process.nesting", "[process]\nnesting = user", "[process]\nnesting = no", 0},
        {"process.nesting", "", "[process]\nnesting-if = HOME", -1},
        {"process.nesting-if", "", "[process]\nnesting = yes", -1},
        {"filesystem.deny", "", "[process]\nnesting-if = HOME", -1},
        {"filesystem.watch", "", "[filesystem]\nwatch = /a", 0},
        {"process.nesting", "", "[process]\nallow-syscall = unshare", -1},
        {"process.max_processes", "[process]\nmax-processes = 9", "[process]\nmax-processes = 10",
         -1},
        {"filesystem.read", "", "[filesystem]\nwrite = /a", -1},
        {"filesystem.write", "", "[filesystem]\nread = /a", 0},
        {"paths.workspace", "", "[paths]\nworkspace = /a", -1},
        {"environment.set", "[environment]\nset = A=1", "[environment]\nset = A=1\nunset = B", 0},
        {"environment.set", "[environment]\nset = A=1", "[environment]\nset = A=2", -1},
        {"environment.set", "[environment]\nset = A=1", "[environment]\nkeep = A", -1},
        {"environment.set", "[environment]\nset = A=1", "[environment]\nunset = *", -1},
        {"environment.set", "[environment]\nset = A=1", "[cache]\nenv = A=a", -1},
        {"environment.unset", "[environment]\nunset = AWS_*", "[environment]\nkeep = A*", -1},
        {"environment.unset", "[environment]\nunset = AWS_*", "[environment]\nset = AWS_A=1", -1},
        {"environment.unset", "[environment]\nunset = AWS_*", "[environment]\nkeep = LC_*", 0},
        {"*", "", "[environment]\nkeep = A", -1},
        {"*", "", "[home]\nscope = run\n[cache]\nmode = throwaway\nscope = agent", 0},
        {"*", "[home]\nscope = agent", "[home]\nscope = repo", 0},
        {"*", "[home]\nscope = run", "[home]\nscope = repo", -1},
        {"*", "[cache]\nmode = throwaway", "[cache]\nmode = keep", -1},
    };
    array_each (row, rows) {
        cr_expect_eq(merge("", row->admin, row->later), 0, "%s", err.text);
        cr_expect_eq(merge("", pool_printf(&pool, "[policy]\nlock = %s\n%s", row->lock, row->admin),
                           row->later),
                     row->result, "%s: %s, then %s", row->lock, row->admin, row->later);
    }
}

Test(layers, a_message_can_ask_what_is_forbidden)
{
    cr_assert_eq(merge("", "[policy]\nlock = network.allow\n[network]\nallow = a", ""), 0);
    cr_expect_null(policy_forbids(&policy, KEY_NET_ALLOW, "A"));
    cr_expect_null(policy_forbids(&policy, KEY_NET_MODE, "none"));
    cr_expect_null(policy_forbids(&policy, KEY_READ, NULL));
    cr_expect(policy_forbids(&policy, KEY_NET_ALLOW, NULL) &&
              policy_forbids(&policy, KEY_NET_MODE, "host"));
    cr_expect_str_eq(policy_advice(&pool, &policy, KEY_NET_ALLOW, "b", "add it"),
                     "ask the admin, since admin:2 locks network.allow");
}

Test(layers, a_restated_rule_stays_the_earlier_layer_s)
{
    cr_assert_eq(merge("[filesystem]\nread = ~/bin", LOCK, "[filesystem]\nread = /h/bin"), 0);
    cr_expect_str_eq(values_of(KEY_READ), "/h/bin");
    cr_expect_eq(policy_get(&policy, KEY_READ)->origin.layer, LAYER_BUILT_IN);
}

Test(layers, a_lock_counts_only_from_an_admin_s_file_that_applies)
{
    cr_expect(merge("", "", LOCK) == 0 && !policy.lock && policy.warnings.count == 1);
    cr_expect(merge("", LOCK "[match]\nuser = other", "") == 0 && !policy.lock);
    cr_expect(merge("", "[policy]\nlocked = no", "") == 0 && !policy.lock);
    cr_expect(merge("", LOCK, LOCK) == 0 && policy.lock);
}

Test(layers, a_locked_deny_holds_for_the_account_s_home_too)
{
    cr_assert_eq(merge("", LOCK "[filesystem]\ndeny = ~/a\ndeny = /b\nwrite = ~/c", ""), 0);
    cr_expect_str_eq(values_of(KEY_DENY), "/h/a /b /account/a");
    cr_expect_str_eq(values_of(KEY_WRITE), "/h/c");
    cr_assert_eq(merge("", "[filesystem]\ndeny = ~/a", ""), 0);
    cr_expect_str_eq(values_of(KEY_DENY), "/h/a");
}
