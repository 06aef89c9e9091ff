/* Runs a fuzz target over its corpus, with no libFuzzer, and prints TAP. The corpus of replay-NAME
 * is NAME.corpus: one input a line, where \xNN stands for a byte. */
#include "base/fd.h"
#include "fuzz.h"

enum {
    CORPUS_LIMIT = 1 << 20
};

static void replay(const char *line)
{
    AUTO_POOL struct pool pool = {0};
    buffer input = {0};
    while (*line) {
        const char *hex = after_prefix(line, "\\x");
        char byte = *line++;
        if (hex) {
            REQUIRE(strspn(hex, DIGITS "abcdef") >= 2);
            byte = (char)strtoul(pool_strndup(&pool, hex, 2), NULL, 16);
            line = hex + 2;
        }
        buffer_add(&pool, &input, &byte, 1);
    }
    /* With no NUL after it, as libFuzzer gives it. */
    void *exact = memcpy(pool_alloc(&pool, input.count), buffer_text(&input), input.count);
    LLVMFuzzerTestOneInput(exact, input.count);
}

int main(int argc, char **argv)
{
    AUTO_POOL struct pool pool = {0};
    const char *name = strrchr(argv[0], '-') + 1;
    const char *path = pool_printf(&pool, "%s/%s.corpus", CORPUS_DIR, name);
    const char *corpus = read_file(&pool, AT_FDCWD, path, CORPUS_LIMIT);
    REQUIRE(corpus && *corpus);
    strings lines = text_split(&pool, corpus, '\n');
    LLVMFuzzerTestOneInput((const uint8_t *)"", 0);
    vec_each (line, &lines)
        replay(*line);
    printf("1..1\nok - the %zu inputs of %s.corpus\n", lines.count, name);
    return 0;
}
