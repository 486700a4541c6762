// Properties of what is known of a register, and of the tracked heap.
#include "base/random.h"
#include "binary/data/content.h"
#include "record/data/heap.h"
#include "unit.h"

enum {
    REGISTERS = 4,
    PLACES = 32,
    SITES = 3
};

struct known_number {
    int64_t value;
    struct content content;
};

static struct known_number compute(struct random *random, struct known_number a,
                                   struct known_number b)
{
    int64_t small = (int64_t)random_below(random, 19) - 9;
    switch (random_below(random, 6)) {
    case 0:
        return (struct known_number){ a.value + b.value, content_add(a.content, b.content) };
    case 1:
        return (struct known_number){ a.value - b.value, content_subtract(a.content, b.content) };
    case 2:
        return (struct known_number){ a.value * small, content_multiply(a.content, small) };
    case 3:
        return (struct known_number){ a.value & small, content_mask(a.content, small) };
    case 4:
        return (struct known_number){ small, content_constant(small) };
    default:
        content_join(&a.content, b.content);
        return (struct known_number){ small < 0 ? a.value : b.value, a.content };
    }
}

TEST(what_is_known_of_a_number_is_true_of_it)
{
    struct random random = { 1 };
    for (int round = 0; round < 5000; round++) {
        struct known_number registers[REGISTERS];
        for (uint64_t i = 0; i < REGISTERS; i++) {
            registers[i] =
                (struct known_number){ (int64_t)random_below(&random, 1000), CONTENT_UNKNOWN };
            registers[i].content.root = i + 1;
        }
        for (int step = 0; step < 8; step++) {
            struct known_number a = registers[random_below(&random, REGISTERS)];
            struct known_number b = registers[random_below(&random, REGISTERS)];
            struct known_number result = compute(&random, a, b);
            int64_t rest = result.value - result.content.offset;
            assert_int_equal(result.content.slack ? rest % (int64_t)result.content.slack : rest, 0);
            registers[random_below(&random, REGISTERS)] = result;
        }
    }
}

TEST(a_block_is_found_from_its_allocation_to_its_release)
{
    struct random random = { 2 };
    AUTO(heap_deinit) struct heap heap = { 0 };
    uint32_t sites[PLACES] = { 0 };
    int64_t in_use = 0;
    int64_t peak = 0;
    for (int step = 0; step < 5000; step++) {
        uint64_t place = random_below(&random, PLACES);
        uint64_t start = 100 * (place + 1);
        in_use -= sites[place] ? 60 : 0;
        sites[place] = (uint32_t)random_below(&random, SITES + 1);
        in_use += sites[place] ? 60 : 0;
        peak = MAX(peak, in_use);
        if (sites[place])
            heap_add(&heap, (struct heap_block){ { start, start + 60 }, 60, .site = sites[place] });
        else
            heap_remove(&heap, start);

        uint64_t address = 100 + random_below(&random, 100 * PLACES);
        const struct heap_block *block = heap_find(&heap, address);
        assert_int_equal(block ? block->site : 0,
                         address % 100 < 60 ? sites[address / 100 - 1] : 0);
    }
    assert_int_equal(heap.peak, peak);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_known_of_a_number_is_true_of_it),
        cmocka_unit_test(a_block_is_found_from_its_allocation_to_its_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
