#include "machine/topology.h"

#include <cpuid.h>
#include <ctype.h>
#include <hwloc.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "base/text.h"

#define CPUID_HYPERVISOR (1U << 31)
#define CPUID_NAME_LEAF 0x80000002
#define CPUID_INTEL_CACHE_LEAF 4
#define CPUID_AMD_CACHE_LEAF 0x8000001d
#define CPUID_INSTRUCTION_CACHE 2
#define MOST_CACHES 8

static const struct {
    enum extension extension;
    const char *name;
} extension_names[] = {
    { EXTENSION_SSE4_2, "sse4.2" }, { EXTENSION_AVX, "avx" },   { EXTENSION_FMA, "fma" },
    { EXTENSION_AVX2, "avx2" },     { EXTENSION_BMI2, "bmi2" }, { EXTENSION_AVX512, "avx512" },
};

void extensions_to_text(unsigned extensions, struct strbuf *text)
{
    array_foreach (known, extension_names)
        if (extensions & known->extension)
            strbuf_join(text, " ", known->name);
}

unsigned extensions_from_text(const char *text)
{
    AUTO_FREE char *words = xstrdup(text);
    unsigned extensions = 0;
    char *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        array_foreach (known, extension_names)
            if (text_equal(word, known->name))
                extensions |= known->extension;
    return extensions;
}

unsigned extensions_vector_bytes(unsigned extensions)
{
    if (extensions & EXTENSION_AVX512)
        return 64;
    return extensions & EXTENSION_AVX ? 32 : 16;
}

static unsigned find_extensions(void)
{
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return (__builtin_cpu_supports("sse4.2") ? EXTENSION_SSE4_2 : 0) |
           (__builtin_cpu_supports("avx") ? EXTENSION_AVX : 0) |
           (__builtin_cpu_supports("fma") ? EXTENSION_FMA : 0) |
           (__builtin_cpu_supports("avx2") ? EXTENSION_AVX2 : 0) |
           (__builtin_cpu_supports("bmi2") ? EXTENSION_BMI2 : 0) |
           (has_avx512 ? EXTENSION_AVX512 : 0);
}

static void read_name(struct topology *topology)
{
    unsigned words[13] = { 0 };
    for (unsigned part = 0; part < 3; part++) {
        unsigned *into = &words[4 * part];
        __get_cpuid(CPUID_NAME_LEAF + part, &into[0], &into[1], &into[2], &into[3]);
    }
    snprintf(topology->name, sizeof topology->name, "%s", text_trim((char *)words));
}

static void identify(struct topology *topology)
{
    unsigned vendor[3], eax, ebx, ecx, edx;
    __cpuid(0, eax, vendor[0], vendor[2], vendor[1]);
    memcpy(topology->vendor, vendor, sizeof vendor);

    __cpuid(1, eax, ebx, ecx, edx);
    unsigned base_family = (eax >> 8) & 0xf;
    topology->family = base_family + (base_family == 0xf ? (eax >> 20) & 0xff : 0);
    topology->model = ((eax >> 4) & 0xf) | (base_family >= 6 ? (eax >> 12) & 0xf0 : 0);
    topology->stepping = eax & 0xf;
    topology->is_virtual = ecx & CPUID_HYPERVISOR;
    topology->extensions = find_extensions();
    read_name(topology);
}

static unsigned count_of(hwloc_topology_t tree, hwloc_obj_type_t type)
{
    return (unsigned)MAX(hwloc_get_nbobjs_by_type(tree, type), 0);
}

static hwloc_topology_t load_tree(unsigned long flags)
{
    hwloc_topology_t tree;
    if (hwloc_topology_init(&tree) < 0)
        return NULL;
    hwloc_topology_set_flags(tree, flags);
    if (access("/sys/devices/system/cpu/cpu0/topology", F_OK) < 0) // else it would complain aloud
        hwloc_topology_set_components(tree, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "linux");
    hwloc_topology_set_icache_types_filter(tree, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (hwloc_topology_load(tree) == 0)
        return tree;
    hwloc_topology_destroy(tree);
    return NULL;
}

// Asking CPUID on every core means waiting for each, so do that only where /sys tells nothing.
static hwloc_topology_t load_tree_with_caches(void)
{
    hwloc_topology_t tree = load_tree(HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    if (!tree || count_of(tree, HWLOC_OBJ_L1CACHE))
        return tree;
    hwloc_topology_destroy(tree);
    return load_tree(0);
}

static bool is_of_fastest_kind(hwloc_topology_t tree, hwloc_obj_t cpu)
{
    int kinds = hwloc_cpukinds_get_nr(tree, 0);
    return kinds < 2 || hwloc_cpukinds_get_by_cpuset(tree, cpu->cpuset, 0) == kinds - 1;
}

static struct topology_cpu describe_cpu(hwloc_topology_t tree, hwloc_obj_t cpu)
{
    struct topology_cpu described = {
        .number = cpu->os_index,
        .core = cpu->logical_index,
        .node = (unsigned)MAX(hwloc_bitmap_first(cpu->nodeset), 0),
        .is_fast = is_of_fastest_kind(tree, cpu),
    };
    for (hwloc_obj_t above = cpu->parent; above; above = above->parent) {
        if (above->type == HWLOC_OBJ_CORE)
            described.core = above->logical_index;
        else if (hwloc_obj_type_is_dcache(above->type))
            described.last_cache = above->logical_index;
    }
    return described;
}

static void read_caches_above(hwloc_topology_t tree, hwloc_obj_t cpu, struct topology *topology)
{
    for (hwloc_obj_t above = cpu->parent; above; above = above->parent) {
        if (!hwloc_obj_type_is_cache(above->type) || !above->attr->cache.size)
            continue;
        struct cache_shape shape = {
            .size = above->attr->cache.size,
            .ways = (unsigned)MAX(above->attr->cache.associativity, 0),
            .line = above->attr->cache.linesize,
            .instances = count_of(tree, above->type),
        };
        if (above->type == HWLOC_OBJ_L1ICACHE)
            topology->instruction_cache = shape;
        else if (hwloc_obj_type_is_dcache(above->type) && topology->levels < TOPOLOGY_MAX_LEVELS)
            topology->caches[topology->levels++] = shape;
    }
}

static void read_tree(hwloc_topology_t tree, struct topology *topology)
{
    topology->packages = MAX(count_of(tree, HWLOC_OBJ_PACKAGE), 1);
    topology->cores = count_of(tree, HWLOC_OBJ_CORE) ?: count_of(tree, HWLOC_OBJ_PU);
    topology->threads = count_of(tree, HWLOC_OBJ_PU);
    topology->nodes = count_of(tree, HWLOC_OBJ_NUMANODE);
    topology->memory = hwloc_get_root_obj(tree)->total_memory;

    hwloc_bitmap_t usable = hwloc_bitmap_alloc();
    if (hwloc_get_cpubind(tree, usable, HWLOC_CPUBIND_PROCESS) < 0)
        hwloc_bitmap_fill(usable);
    for (hwloc_obj_t cpu = NULL; (cpu = hwloc_get_next_obj_by_type(tree, HWLOC_OBJ_PU, cpu));) {
        struct topology_cpu *added = vec_push(&topology->cpus, describe_cpu(tree, cpu));
        added->is_usable = hwloc_bitmap_isset(usable, cpu->os_index);
        if (added->is_fast && !topology->levels)
            read_caches_above(tree, cpu, topology);
    }
    hwloc_bitmap_free(usable);
}

// For a sandbox in which a thread cannot choose its CPU, so that hwloc gives up.
static void read_own_caches(struct topology *topology, unsigned leaf)
{
    unsigned eax, ebx, ecx, edx;
    for (unsigned i = 0; i < MOST_CACHES; i++) {
        if (!__get_cpuid_count(leaf, i, &eax, &ebx, &ecx, &edx) || !(eax & 0x1f))
            return;
        unsigned sharers = (eax >> 14 & 0xfff) + 1, partitions = (ebx >> 12 & 0x3ff) + 1;
        struct cache_shape shape = { .ways = (ebx >> 22) + 1, .line = (ebx & 0xfff) + 1 };
        shape.size = (uint64_t)shape.ways * shape.line * partitions * (ecx + 1);
        shape.instances = (topology->threads + sharers - 1) / sharers;
        if ((eax & 0x1f) == CPUID_INSTRUCTION_CACHE)
            topology->instruction_cache = shape;
        else if (topology->levels < TOPOLOGY_MAX_LEVELS)
            topology->caches[topology->levels++] = shape;
    }
}

static void make_key(struct topology *topology)
{
    AUTO(strbuf_deinit) struct strbuf key = { 0 };
    for (const char *letter = topology->vendor; *letter; letter++)
        if (isalnum((unsigned char)*letter))
            strbuf_putc(&key, *letter);
    strbuf_printf(&key, "-%u.%u.%u-x%x", topology->family, topology->model, topology->stepping,
                  topology->extensions);
    for (unsigned level = 0; level < topology->levels; level++)
        strbuf_printf(&key, "-%zuK", topology->caches[level].size / KIB);
    strbuf_printf(&key, "-%uc%ut", topology->cores, topology->threads);
    snprintf(topology->key, sizeof topology->key, "%s", strbuf_text(&key));
}

static struct topology host;

static void find_host(void)
{
    identify(&host);
    hwloc_topology_t tree = load_tree_with_caches();
    if (tree) {
        read_tree(tree, &host);
        hwloc_topology_destroy(tree);
    }
    if (!host.levels)
        read_own_caches(&host, CPUID_INTEL_CACHE_LEAF);
    if (!host.levels)
        read_own_caches(&host, CPUID_AMD_CACHE_LEAF);
    make_key(&host);
}

const struct topology *topology_of_host(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_host);
    return &host;
}

unsigned topology_pick_cpu(const struct topology *topology)
{
    unsigned present = (unsigned)MAX(sched_getcpu(), 0);
    const struct topology_cpu *best = NULL;
    vec_foreach (cpu, &topology->cpus)
        if (cpu->is_usable && cpu->is_fast && (!best || cpu->number == present))
            best = cpu;
    return best ? best->number : present;
}
