/* crewrt forget: removes what is kept for a repo, and prints what went. */
#include "upkeep/forget.h"
#include "base/text.h"
#include "cli/verbs.h"

static int print_result(const struct invocation *in, const struct forgetting *f, struct error *err)
{
    const char *did = in->dry_run ? "would remove" : "removed", *repo = in->facts->repo, *what;
    json_t *bytes;
    if (in->json)
        return print_json(json_pack("{ss sb sO so so}", "repo", repo, "dry_run", in->dry_run,
                                    "removed", f->removed, "drafts", json_texts(&f->drafts),
                                    "kept_drafts", json_texts(&f->kept_drafts)),
                          err);
    json_object_foreach (f->removed, what, bytes)
        print_line("%s the %s of %s (%s)", did, what, repo,
                   format_size(in->pool, (uint64_t)json_integer_value(bytes)));
    vec_each (name, &f->drafts)
        print_line("%s the draft %s, which holds no work", did, *name);
    vec_each (name, &f->kept_drafts)
        print_line(
            "kept the draft %s, which may hold work; to remove it, crewrt draft drop --now --repo "
            "%s %s",
            *name, repo, *name);
    if (!json_object_size(f->removed) && !f->drafts.count && !f->kept_drafts.count)
        print_line("nothing is kept for %s under %s", repo, in->facts->data_root.path);
    return 0;
}

int verb_forget(const struct invocation *in, struct error *err)
{
    json_auto_t *removed = allocated(json_object());
    struct forgetting f = {in->request.agent, in->dry_run, removed};
    if (!in->request.repo)
        return fail(err, "forget needs --repo ID; crewrt ps --all and crewrt cache list show them");
    if (repo_forget(in->pool, in->facts, &f, err) < 0 || print_result(in, &f, err) < 0)
        return -1;
    return f.failures ? fail(err, "some of %s is left; mend that, and try again", in->facts->repo)
                      : 0;
}
