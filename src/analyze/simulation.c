#include "analyze/simulation.h"

#include <math.h>

struct recipe {
    const char *group;
    const char *label;
    const char *metrics[2];
    const char *out_of[2];
    const char *part_names[2];
};

// clang-format off
#define ACCESSES { "Dr", "Dw" }
#define D1_MISSES { "D1mr", "D1mw" }
#define READS_AND_WRITES .part_names = { "rd", "wr" }
#define KINDS_OF_BRANCH .part_names = { "cond", "ind" }

static const struct recipe recipes[] = {
    { "code", "I refs", .metrics = { "Ir" } },
    { "code", "I1 misses", { "I1mr" }, .out_of = { "Ir" } },
    { "code", "L2i misses", { "I2mr" }, .out_of = { "Ir" } },
    { "code", "LLi misses", { "ILmr" }, .out_of = { "Ir" } },
    { "data", "D refs", ACCESSES, READS_AND_WRITES },
    { "data", "D1 misses", D1_MISSES, ACCESSES, READS_AND_WRITES },
    { "data", "  compulsory", { "compulsory" }, .out_of = D1_MISSES },
    { "data", "  capacity", { "capacity" }, .out_of = D1_MISSES },
    { "data", "  conflict", { "conflict" }, .out_of = D1_MISSES },
    { "data", "L2d misses", { "D2mr", "D2mw" }, ACCESSES, READS_AND_WRITES },
    { "data", "LLd misses", { "DLmr", "DLmw" }, ACCESSES, READS_AND_WRITES },
    { "data", "Misaligned", { "misaligned" }, .out_of = ACCESSES },
    { "data", "Invalidations", { "true_sharing", "false_sharing" }, ACCESSES, { "true", "false" } },
    { "pages", "ITLB misses", { "itlb_misses" }, .out_of = { "Ir" } },
    { "pages", "DTLB misses", { "dtlb1_misses" }, .out_of = ACCESSES },
    { "pages", "STLBi misses", { "itlb2_misses" }, .out_of = { "Ir" } },
    { "pages", "STLBd misses", { "dtlb2_misses" }, .out_of = ACCESSES },
    { "branches", "Branches", { "Bc", "Bi" }, KINDS_OF_BRANCH },
    { "branches", "Mispredicts", { "Bcm", "Bim" }, { "Bc", "Bi" }, KINDS_OF_BRANCH },
    { "work", "Calls", .metrics = { "calls" } },
    { "work", "Flops", .metrics = { "flops" } },
};
// clang-format on

// Gives the sum of the two, which means nothing unless the run has them all.
static bool add_up(const struct run *run, const uint64_t *totals, const char *const names[2],
                   int64_t parts[2], int64_t *sum)
{
    for (size_t i = 0; i < 2; i++) {
        uint32_t id = names[i] ? run_find_metric(run, names[i]) : 0;
        if (names[i] && !id)
            return false;
        parts[i] = (int64_t)totals[id];
    }
    *sum = (int64_t)((uint64_t)parts[0] + (uint64_t)parts[1]);
    return true;
}

bool simulation_is_ingredient(const char *metric)
{
    static const char *const names[] = { "bytes_fetched", "bytes_used", "reuses", "reuse_bits",
                                         "doubtful_ll_misses" };
    array_foreach (name, names) {
        if (strcmp(*name, metric) == 0)
            return true;
    }
    return false;
}

void simulation_summarize(const struct run *run, const uint64_t *totals,
                          struct simulation_lines *lines)
{

    const char *group = "";
    array_foreach (recipe, recipes) {
        struct simulation_line line = { recipe->label, .rate = NAN };
        if (!add_up(run, totals, recipe->metrics, line.parts, &line.count))
            continue;
        int64_t parts[2], whole;
        if (add_up(run, totals, recipe->out_of, parts, &whole) && whole)
            line.rate = (double)line.count / (double)whole;
        memcpy(line.part_names, recipe->part_names, sizeof line.part_names);
        line.starts_group = strcmp(group, recipe->group) != 0;
        group = recipe->group;
        vec_push(lines, line);
    }
}
