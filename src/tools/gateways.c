/* Finds the members that url-setting, from-setting and from-env-setting name. */
#include "tools/tools.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "keys/credential.h"
#include "scrub/scrub.h"

struct member_search {
    struct planner *p;
    const char *path;
    bool is_refused;
};

/* Matches a dotted pattern. Returns the name that its * stands for, "" if it has none, or NULL. */
static const char *part_matched(const char *pattern, const strings *names)
{
    const char *part = "";
    vec_each (name, names) {
        const char *rest = *pattern == '*' ? pattern + 1 : after_prefix(pattern, *name);
        if (!rest || *rest != (name == vec_last(names) ? '\0' : '.'))
            return NULL;
        part = *pattern == '*' ? *name : part;
        pattern = rest + 1;
    }
    return names->count ? part : NULL;
}

static bool is_read_for(const struct member_search *search, const char *group)
{
    setting_each (file, search->p->policy, KEY_SETTINGS)
        if (same(file->group, group) && same(file->text, search->path))
            return true;
    return false;
}

/* A later file, such as a profile, outranks an earlier one. */
static void state_value(struct planner *p, struct stated_value value)
{
    vec_each (old, &lending_of(p->plan)->stated)
        if (old->member == value.member && same(old->part, value.part)) {
            *old = value;
            return;
        }
    vec_push(p->pool, &lending_of(p->plan)->stated, value);
}

static void note_member(void *context, const strings *names, const char *value)
{
    struct member_search *search = context;
    struct planner *p = search->p;
    for (enum key key = KEY_URL_SETTING; *value && key <= KEY_FROM_ENV_SETTING; key++)
        setting_each (member, p->policy, key) {
            const char *part = part_matched(member->text, names);
            if (!part || !is_read_for(search, member->group) ||
                member != policy_find(p->policy, key, member->group, LAYER_FLAG))
                continue;
            search->is_refused = run_could_write(p->pool, p->facts, search->path);
            if (!search->is_refused)
                state_value(p, (struct stated_value){member, pool_strdup(p->pool, part),
                                                     pool_strdup(p->pool, value), search->path});
        }
}

/* A file that cannot be parsed is not reported here, since scrubbing reports it. */
static int read_settings(struct planner *p)
{
    strings done = {0};
    setting_each (file, p->policy, KEY_SETTINGS) {
        AUTO_POOL struct pool scratch = {0};
        if (strings_contain(&done, file->text))
            continue;
        vec_push(p->pool, &done, file->text);
        const char *text = read_file(&scratch, AT_FDCWD, file->text, SCRUB_LIMIT);
        struct member_search search = {p, file->text};
        if (text)
            (void)settings_visit(&scratch, p->policy, file->text, text, note_member, &search);
        if (!search.is_refused)
            continue;
        struct writable w = writable_begin(p->pool, p->facts, NULL);
        planner_warn(p,
                     "the gateway and key in %s are not used, because a run could have written "
                     "that file; export them instead%s",
                     file->text, trust_advice(&w, path_real(p->pool, file->text)));
    }
    return 0;
}

const struct feature gateways_feature = {.plan = {[PLAN_WANT] = read_settings}};
