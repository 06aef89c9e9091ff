/* Criterion 2.4 leaks its copy of CRITERION_OUTPUTS, which would fail a sanitized build's run. */
const char *__lsan_default_suppressions(void);

const char *__lsan_default_suppressions(void)
{
    return "leak:criterion_handle_args";
}
