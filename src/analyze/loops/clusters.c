#include "analyze/loops/clusters.h"

#include <math.h>

#include "base/text.h"

// Between two mixes, summed over the features. 0.5 lets a quarter of the instructions differ.
#define FARTHEST_KIN 0.5

// Doubling the instructions for each element counts as this much distance.
#define SIZE_WEIGHT 0.15

enum feature {
    LOADS,
    STORES,
    ADDS,
    MULTIPLIES,
    DIVISIONS,
    CONVERSIONS,
    SPILLS,
    SIZE,
    FEATURE_COUNT
};

struct features {
    double values[FEATURE_COUNT];
};

// Loop control is left out, so that a loop is like itself unrolled.
static struct features features_of(const struct model_path *path)
{
    const struct model_mix *mix = &path->mix;
    double work = MAX(mix->all.count, 1);
    return (struct features){ {
        [LOADS] = mix->vector_loads.count / work,
        [STORES] = mix->vector_stores.count / work,
        [ADDS] = (mix->adds + mix->fmas) / work,
        [MULTIPLIES] = (mix->multiplies + mix->fmas) / work,
        [DIVISIONS] = (mix->divisions + mix->roots + mix->integer_divisions) / work,
        [CONVERSIONS] = mix->conversions / work,
        [SPILLS] = (mix->spill_loads + mix->spill_stores) / work,
        [SIZE] = SIZE_WEIGHT * log2(fmax(work / MAX(mix->unroll, 1), 1)),
    } };
}

static double distance(const struct studied_loop *a, const struct studied_loop *b)
{
    struct features of_a = features_of(model_main_path(a->model));
    struct features of_b = features_of(model_main_path(b->model));
    double sum = 0;
    for (enum feature feature = 0; feature < FEATURE_COUNT; feature++)
        sum += fabs(of_a.values[feature] - of_b.values[feature]);
    return sum;
}

static const char *describe_walks(const struct model_path *path)
{
    static const char *const phrases[] = {
        [MODEL_WALK_NONE] = "no memory",
        [MODEL_WALK_FIXED] = "fixed addresses",
        [MODEL_WALK_UNIT] = "unit strides",
        [MODEL_WALK_STRIDED] = "strides with gaps",
        [MODEL_WALK_VARIABLE] = "variable strides",
        [MODEL_WALK_IRREGULAR] = "irregular addresses",
    };
    enum model_walk worst = MODEL_WALK_NONE;
    vec_foreach (stream, &path->streams)
        worst = MAX(worst, stream->walk);
    return phrases[worst];
}

// Unrolling alone can move a loop from one of these to the other.
static const char *describe_bound(enum model_bound bound)
{
    bool is_throughput = bound == MODEL_FRONT_END || bound == MODEL_PORTS;
    return is_throughput ? "ports or front-end" : model_bound_name(bound);
}

static char *describe(const struct studied_loop *loop)
{
    const struct model_path *path = model_main_path(loop->model);
    const struct model_mix *mix = &path->mix;
    const struct model_estimate *estimate = studied_loop_estimate(loop);
    struct strbuf text = { 0 };
    strbuf_printf(&text, "%s %s, %s", model_vector_ratio(&mix->all) >= 0.5 ? "vector" : "scalar",
                  mix->flops ? "floating-point" : "integer", describe_walks(path));
    if (mix->divisions || mix->roots || mix->integer_divisions)
        strbuf_puts(&text, ", division");
    if (mix->data_branches)
        strbuf_puts(&text, ", branches on data");
    if (mix->calls)
        strbuf_puts(&text, ", calls");
    else if (estimate)
        strbuf_printf(&text, "; bound: %s", describe_bound(estimate->bound));
    return strbuf_take(&text);
}

static void place_loop(const struct loop_study *study, uint32_t index,
                       struct loop_cluster_vec *clusters)
{
    const struct studied_loop *loop = &study->loops.items[index];
    AUTO_FREE char *character = describe(loop);
    struct loop_cluster *nearest = NULL;
    double least = FARTHEST_KIN;
    vec_foreach (cluster, clusters) {
        if (!text_equal(cluster->character, character))
            continue;
        double gap = distance(&study->loops.items[cluster->members.items[0]], loop);
        if (gap < least) {
            least = gap;
            nearest = cluster;
        }
    }
    if (!nearest)
        nearest = vec_push(clusters, (struct loop_cluster){ .character = take(&character) });
    vec_push(&nearest->members, index);
    nearest->share += loop->share;
}

static int by_share_then_size(const void *left, const void *right)
{
    const struct loop_cluster *a = left;
    const struct loop_cluster *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(b->members.count, a->members.count)
           ?: COMPARE(a->members.items[0], b->members.items[0]);
}

void loops_cluster(struct loop_study *study, struct loop_cluster_vec *clusters)
{
    for (uint32_t i = 0; i < study->loops.count; i++) {
        const struct studied_loop *loop = &study->loops.items[i];
        if (loop->model && (!study->has_time || loop->time > 0))
            place_loop(study, i, clusters);
    }
    vec_sort(clusters, by_share_then_size);
    vec_foreach (cluster, clusters)
        vec_foreach (member, &cluster->members)
            study->loops.items[*member].cluster = (uint32_t)(cluster - clusters->items) + 1;
}

void loop_clusters_deinit(struct loop_cluster_vec *clusters)
{
    vec_foreach (cluster, clusters) {
        free(cluster->character);
        vec_deinit(&cluster->members);
    }
    vec_deinit(clusters);
}
