// A sanitizer's report must not pass for one of payoff's own failures, which also exit with 1.
// These are not in the environment, which the profiled programs would inherit.

const char *__asan_default_options(void)
{
    return "exitcode=99";
}

const char *__ubsan_default_options(void)
{
    return "exitcode=99:print_stacktrace=1";
}
