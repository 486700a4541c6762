// Joining a precise address to the stack of a later interrupt, with this test's own functions.
#include <unistd.h>

#include "record/perf/late_regs.h"
#include "unit.h"

static volatile int sink;

#define FUNCTION(name)                               \
    __attribute__((noinline)) static void name(void) \
    {                                                \
        sink += __LINE__;                            \
    }

FUNCTION(leaf)
FUNCTION(middle)
FUNCTION(root)
FUNCTION(gone)

static struct raw_frame frame_in(struct address_space *space, void (*function)(void),
                                 bool is_return)
{
    struct code_place place = space_locate(space, (uintptr_t)function + 4);
    return (struct raw_frame){ place.origin, place.address, .is_return = is_return };
}

// The interrupt came in leaf, below middle and root. Gives how many frames are left.
static size_t join(void (*sampled)(void), bool expects_callers)
{
    struct spaces *spaces = spaces_create();
    struct address_space *space = spaces_get(spaces, getpid());
    AUTO_VEC struct frame_vec frames = { 0 };
    vec_push(&frames, frame_in(space, leaf, false));
    vec_push(&frames, frame_in(space, middle, true));
    vec_push(&frames, frame_in(space, root, true));

    assert_int_equal(late_regs_join(space, (uintptr_t)sampled, &frames), expects_callers);
    assert_int_equal(frames.items[0].address, space_locate(space, (uintptr_t)sampled).address);
    assert_false(frames.items[0].is_return);
    if (frames.count > 1)
        assert_int_equal(vec_last(&frames)->address, frame_in(space, root, true).address);
    spaces_destroy(spaces);
    return frames.count;
}

TEST(a_sample_in_the_interrupted_function_keeps_every_caller)
{
    assert_int_equal(join(leaf, true), 3);
}

TEST(a_function_that_was_entered_after_the_sample_is_dropped)
{
    assert_int_equal(join(middle, true), 2);
}

TEST(a_function_that_has_returned_has_no_callers)
{
    assert_int_equal(join(gone, false), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sample_in_the_interrupted_function_keeps_every_caller),
        cmocka_unit_test(a_function_that_was_entered_after_the_sample_is_dropped),
        cmocka_unit_test(a_function_that_has_returned_has_no_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
