/* Expansion, and the parser of each key. The input's first line is a value. The rest is what every
 * variable holds. */
#include <fnmatch.h>

#include "base/path.h"
#include "fuzz.h"
#include "policy/expand.h"

static int resolve(struct pool *pool, struct setting *setting, const char *held)
{
    const char *path = pool_printf(pool, "/%s", held);
    struct caller caller = {.home = path, .user = held};
    vec_push(pool, &caller.environment, pool_printf(pool, "V=%s", held));
    struct variables variables = {&caller, held, held, path, path, path, caller.environment};
    struct error err;
    setting->origin = (struct origin){"file", LAYER_USER, 7};
    if (setting_resolve(pool, setting, &variables, &err) == 0)
        return 0;
    REQUIRE(after_prefix(err.text, "file:7: "));
    return -1;
}

static void try_key(struct pool *pool, enum key key, const char *raw, const char *held)
{
    struct setting setting = {.key = key, .raw = raw};
    if (resolve(pool, &setting, held) < 0 || !setting.text)
        return;
    REQUIRE(!setting.pattern || (strpbrk(raw, "*?[\\{") && (key_table[key].flags & KEY_GLOBS)));
    if (key_table[key].flags & KEY_GLOBS)
        REQUIRE(same(setting.text, path_clean(pool, setting.text)));
}

/* What a variable brings in is not expanded again, and as a glob it matches only itself. */
static void require_inert(struct pool *pool, const char *held)
{
    struct setting setting = {.key = KEY_DENY, .raw = "/?${env:V}z"};
    REQUIRE(resolve(pool, &setting, held) == 0);
    REQUIRE(same(setting.text, path_clean(pool, pool_printf(pool, "/?%sz", held))));
    REQUIRE(fnmatch(setting.pattern, pool_printf(pool, "/a%sz", held), 0) == 0);
    REQUIRE(fnmatch(setting.pattern, pool_printf(pool, "/a%syz", held), 0) != 0);
    REQUIRE(fnmatch(setting.pattern, pool_printf(pool, "/a%sz", held + 1), 0) != 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    AUTO_POOL struct pool pool = {0};
    char *rest = input_text(&pool, bytes, length);
    const char *raw = strsep(&rest, "\n"), *held = rest && *rest ? rest : "plain";
    for (enum key key = 0; key < KEY_COUNT; key++)
        try_key(&pool, key, raw, held);
    require_inert(&pool, held);
    return 0;
}
