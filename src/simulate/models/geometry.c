#include "simulate/models/geometry.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#define SHORTEST_LINE 4
#define LONGEST_LINE 4096
#define MOST_WAYS 4096
#define MOST_LINES ((uint64_t)1 << 25)
#define MOST_SETS ((uint64_t)1 << 22)

const char *const geometry_cache_names[CACHE_LEVELS] = { "I1", "D1", "L2", "LL" };
const char *const geometry_tlb_names[TLB_LEVELS] = { "ITLB", "DTLB", "STLB" };

// Moves `text` past the number, and past `ending`, which must follow it.
static bool parse_number(const char **text, char ending, uint64_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    errno = 0;
    *number = strtoull(*text, &end, 10);
    static const char units[] = "KMG";
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit && __builtin_mul_overflow(*number, (uint64_t)1 << 10 * (unit - units + 1), number))
        return false;
    end += unit != NULL;
    *text = end + 1;
    return !errno && *end == ending;
}

static struct error *check_ways(uint64_t ways)
{
    if (ways >= 1 && ways <= MOST_WAYS)
        return NULL;
    return error_usage("the number of ways, %" PRIu64 ", must be from 1 (direct-mapped) to %d",
                       ways, MOST_WAYS);
}

// `total` and `unit`, which is one set's worth, are bytes or entries.
static struct error *count_sets(const char *what, uint64_t total, uint64_t unit, uint32_t ways,
                                uint32_t *sets)
{
    if (total < unit)
        return error_usage("the %s, %" PRIu64 ", is less than one set, which takes %" PRIu64, what,
                           total, unit);
    if (total % unit) {
        uint64_t below = total - total % unit;
        return error_usage("the %s, %" PRIu64 ", is no whole number of sets, which take %" PRIu64
                           " each. The nearest that are: %" PRIu64 " and %" PRIu64,
                           what, total, unit, below, below + unit);
    }
    uint64_t most = MIN(MOST_SETS, MOST_LINES / ways);
    if (total / unit > most)
        return error_usage("the %s, %" PRIu64 ", is more than can be simulated with sets like "
                           "these. The most is %" PRIu64,
                           what, total, most * unit);
    *sets = (uint32_t)(total / unit);
    return NULL;
}

static struct error *shape_cache(uint64_t size, uint64_t ways, uint64_t line,
                                 struct level_shape *shape)
{
    if (line < SHORTEST_LINE || line > LONGEST_LINE || line & (line - 1))
        return error_usage("the line size, %" PRIu64 ", must be a power of two from %d to %d", line,
                           SHORTEST_LINE, LONGEST_LINE);
    TRY(check_ways(ways));
    *shape = (struct level_shape){ .ways = (uint32_t)ways,
                                   .line_shift = (uint32_t)__builtin_ctzll(line) };
    return count_sets("size", size, ways * line, shape->ways, &shape->sets);
}

struct error *geometry_parse_cache(const char *text, struct level_shape *shape)
{
    uint64_t size, ways, line;
    if (!parse_number(&text, ',', &size) || !parse_number(&text, ',', &ways) ||
        !parse_number(&text, '\0', &line))
        return error_usage("expected SIZE,WAYS,LINE, such as 32768,8,64 or 32K,8,64");
    return shape_cache(size, ways, line, shape);
}

struct error *geometry_parse_tlb(const char *text, struct level_shape *shape)
{
    uint64_t entries, ways;
    if (!parse_number(&text, ',', &entries) || !parse_number(&text, '\0', &ways))
        return error_usage("expected ENTRIES,WAYS, such as 64,4");
    TRY(check_ways(ways));
    *shape = (struct level_shape){ .ways = (uint32_t)ways, .line_shift = SMALL_PAGE_SHIFT };
    return count_sets("number of entries", entries, ways, shape->ways, &shape->sets);
}

bool geometry_of_host(const struct topology *topology, enum cache_level level,
                      struct level_shape *shape)
{
    if (level >= CACHE_L2 && topology->levels < 2)
        return false;
    if (level == CACHE_L2 && topology->levels == 2) {
        *shape = (struct level_shape){ 0 };
        return true;
    }
    // A fourth level is a cache of memory, not of a core.
    size_t position = MIN((size_t)level, MAX(topology->levels, 1u)) - (level != CACHE_I1);
    const struct cache_shape *host =
        level == CACHE_I1 ? &topology->instruction_cache : &topology->caches[position];
    return succeeded(shape_cache(host->size, host->ways, host->line, shape));
}

struct level_shape geometry_typical_cache(enum cache_level level)
{
    static const struct level_shape shapes[CACHE_LEVELS] = {
        [CACHE_I1] = { 64, 8, 6 },
        [CACHE_D1] = { 64, 8, 6 },
        [CACHE_L2] = { 1024, 16, 6 },
        [CACHE_LL] = { 32768, 16, 6 },
    };
    return shapes[level];
}

struct level_shape geometry_typical_tlb(enum tlb_level level)
{
    static const struct level_shape shapes[TLB_LEVELS] = {
        [TLB_INSTRUCTION] = { 16, 8, SMALL_PAGE_SHIFT },
        [TLB_DATA] = { 16, 4, SMALL_PAGE_SHIFT },
        [TLB_SECOND] = { 256, 8, SMALL_PAGE_SHIFT },
    };
    return shapes[level];
}
