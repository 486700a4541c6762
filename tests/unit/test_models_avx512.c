// Runs the AVX-512 drain's source with its instructions emulated, so that any host can check it.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#define __mmask8 simde__mmask8
#define __mmask16 simde__mmask16
#define AVX512_IS_EMULATED
#define drain_caches_avx512 drain_caches_emulated
#include "runtime/models/avx512.c" // NOLINT(bugprone-suspicious-include)

#include "models_fixture.h"
#include "unit.h"

static void drain_emulated(struct bench *bench)
{
    struct thread_state *thread = (struct thread_state *)bench->threads[bench->current];
    struct drain drain = drain_for(thread, bench->shared, 0, bench->pending);
    drain_caches_emulated(&drain);
}

TEST(the_emulated_avx512_drain_equals_naive_caches)
{
    assert_drain_is_like_naive(DRAIN_AVX512, drain_emulated);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_emulated_avx512_drain_equals_naive_caches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
