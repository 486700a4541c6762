#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/random.h"
#include "catalog/maps/spaces.h"
#include "unit.h"

#define PAGE 4096
#define PAGE_COUNT 48

// Beyond any real process's id, so that /proc has nothing to add.
#define NO_PID 0x7ffffff0

struct page {
    const char *path; // NULL if unmapped
    uint64_t offset;
};

static void map_at_random(struct random *random, struct address_space *space, struct page *pages)
{
    // Addresses in files that cannot be opened are offsets, which the model can work out.
    static const char *const paths[] = { "/absent/a", "/absent/b", "/absent/c" };
    uint64_t first = random_below(random, PAGE_COUNT);
    uint64_t count = 1 + random_below(random, MIN(PAGE_COUNT - first, 12));
    struct code_mapping mapping = {
        .start = first * PAGE,
        .end = (first + count) * PAGE,
        .offset = random_below(random, 100) * PAGE,
        .inode = 1,
        .path = paths[random_below(random, ARRAY_SIZE(paths))],
    };
    space_map(space, &mapping);
    for (uint64_t i = 0; i < count; i++)
        pages[first + i] = (struct page){ mapping.path, mapping.offset + i * PAGE };
}

static void assert_matches(struct address_space *space, const struct page *pages)
{
    for (uint64_t i = 0; i < 2 * PAGE_COUNT; i++) {
        const struct page *page = &pages[i / 2];
        uint64_t within = i % 2 ? PAGE - 1 : 0;
        struct code_place place = space_locate(space, i / 2 * PAGE + within);
        assert_int_equal(place.origin->kind, page->path ? CODE_FILE : CODE_UNMAPPED);
        if (page->path) {
            assert_string_equal(place.origin->path, page->path);
            assert_int_equal(place.address, page->offset + within);
        }
    }
}

TEST(mappings_agree_with_a_table_of_pages)
{
    struct page model[3][PAGE_COUNT] = { 0 };
    struct spaces *spaces = spaces_create();
    struct random random = { 4 };
    for (unsigned step = 0; step < 3000; step++) {
        int process = (int)random_below(&random, 3);
        int other = (process + 1) % 3;
        uint64_t action = random_below(&random, 20);
        if (action == 0) {
            spaces_remove(spaces, NO_PID + process);
            memset(model[process], 0, sizeof model[process]);
        } else if (action == 1) {
            spaces_fork(spaces, NO_PID + other, NO_PID + process);
            memcpy(model[process], model[other], sizeof model[process]);
        } else {
            map_at_random(&random, spaces_get(spaces, NO_PID + process), model[process]);
        }
        assert_matches(spaces_get(spaces, NO_PID + process), model[process]);
        assert_matches(spaces_get(spaces, NO_PID + other), model[other]);
    }
    spaces_destroy(spaces);
}

TEST(an_unknown_address_is_found_in_proc)
{
    extern const char file_start[] __asm__("__executable_start");
    struct spaces *spaces = spaces_create();
    struct code_place place = space_locate(spaces_get(spaces, getpid()), (uintptr_t)assert_matches);
    assert_non_null(strstr(place.origin->path, "/test_spaces"));
    assert_int_equal(place.address, (uintptr_t)assert_matches - (uintptr_t)file_start);
    assert_non_null(place.cfi);
    assert_ptr_not_equal(place.image, place.origin->image);
    spaces_destroy(spaces);
}

TEST(only_the_file_that_was_mapped_is_opened_and_only_once)
{
    struct stat status;
    assert_int_equal(stat("/proc/self/exe", &status), 0);
    struct code_files *files = code_files_create(NULL);
    struct code_mapping mapping = { .inode = status.st_ino, .path = "/proc/self/exe" };
    const struct code_file *file = code_files_find(files, NO_PID, &mapping);
    assert_non_null(file->image);
    assert_ptr_equal(code_files_find(files, NO_PID + 1, &mapping), file);

    mapping.inode++;
    file = code_files_find(files, NO_PID, &mapping);
    assert_null(file->image);
    assert_non_null(strstr(file->origin.problem, "replaced"));
    code_files_destroy(files);
}

TEST(a_file_written_since_it_was_mapped_is_refused)
{
    char path[] = "/tmp/payoff-test-XXXXXX";
    AUTO_FD int fd = mkstemp(path);
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    struct code_files *files = code_files_create(NULL);
    struct code_mapping mapping = { .inode = status.st_ino, .path = path, .time = 1 };
    const struct code_file *mapped_before = code_files_find(files, NO_PID, &mapping);
    mapping.time = clock_now();
    const struct code_file *mapped_after = code_files_find(files, NO_PID, &mapping);
    unlink(path);

    assert_non_null(mapped_before->origin.problem);
    assert_int_equal(mapped_after->origin.kind, CODE_ANONYMOUS); // opened, and found to be no ELF
    code_files_destroy(files);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mappings_agree_with_a_table_of_pages),
        cmocka_unit_test(an_unknown_address_is_found_in_proc),
        cmocka_unit_test(only_the_file_that_was_mapped_is_opened_and_only_once),
        cmocka_unit_test(a_file_written_since_it_was_mapped_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
