#include "pmu/pmus.h"

#include <cpuid.h>
#include <ctype.h>
#include <dirent.h>
#include <errno.h>

#include "base/file.h"
#include "base/text.h"

#define SYSFS_FOLDER "/sys/bus/event_source/devices"

// NULL if there is no such file. The caller frees the text.
static char *read_word(const char *folder, const char *unit, const char *kind, const char *name)
{
    AUTO_FREE char *path = xasprintf("%s/%s/%s/%s", folder, unit, kind, name);
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    if (!succeeded(file_read(path, 64 * KIB, &text)) || !text.count)
        return NULL;
    return xstrdup(text_trim((char *)strbuf_text(&text)));
}

// Reads "LOW" or "LOW-HIGH" and any comma after it.
static bool take_range(const char **text, unsigned long *low, unsigned long *high)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *low = *high = strtoul(*text, &end, 10);
    if (end[0] == '-' && isdigit((unsigned char)end[1]))
        *high = strtoul(end + 1, &end, 10);
    *text = end + (end[0] == ',' && end[1]);
    return *low <= *high;
}

bool cpu_list_parse(const char *text, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    do {
        unsigned long low, high;
        if (!take_range(&text, &low, &high) || high >= CPU_SETSIZE)
            return false;
        for (unsigned long cpu = low; cpu <= high; cpu++)
            CPU_SET(cpu, cpus);
    } while (*text);
    return true;
}

bool event_number_parse(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return isdigit((unsigned char)text[0]) && !*end && !errno;
}

static const char *name_processor(struct arena *arena)
{
    unsigned vendor[3] = { 0 };
    unsigned signature = 0, unused;
    __get_cpuid(0, &unused, &vendor[0], &vendor[2], &vendor[1]);
    __get_cpuid(1, &signature, &unused, &unused, &unused);
    unsigned family = signature >> 8 & 0xf;
    unsigned model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
    if (family == 0xf)
        family += signature >> 20 & 0xff;
    return arena_printf(arena, "%.12s-%u-%u", (const char *)vendor, family, model);
}

// Only Intel's adaptive PEBS, from Ice Lake and Tremont on, gives the sample's own registers.
static bool has_late_regs(const struct pmus *pmus, const char *name)
{
    static const char *const older[] = { "core2",      "nehalem",   "westmere", "*bridge",
                                         "haswell",    "broadwell", "skylake",  "bonnell",
                                         "silvermont", "goldmont*", "knights-*" };
    AUTO_FREE char *design = read_word(pmus->folder, name, "caps", "pmu_name");
    return !text_starts_with(pmus->processor, "GenuineIntel") ||
           (design && text_matches_any(design, older, ARRAY_SIZE(older)));
}

static void add_unit(struct pmus *pmus, const char *name)
{
    AUTO_FREE char *type = read_word(pmus->folder, name, ".", "type");
    AUTO_FREE char *cpus = read_word(pmus->folder, name, ".", "cpus");
    struct pmu pmu = { .name = arena_strdup(&pmus->arena, name) };
    if (!type || !text_to_unsigned(type, &pmu.type))
        return;
    pmu.is_core = text_equal(name, "cpu") || (text_starts_with(name, "cpu_") && cpus);
    pmu.has_late_regs = pmu.is_core && has_late_regs(pmus, name);
    if (pmu.is_core && cpus && cpu_list_parse(cpus, &pmu.cpus))
        pmu.cpu_list = arena_strdup(&pmus->arena, cpus);
    vec_push(&pmus->all, pmu);
}

static int compare_types(const void *a, const void *b)
{
    return COMPARE(((const struct pmu *)a)->type, ((const struct pmu *)b)->type);
}

static bool may_run_on(const struct pmu *core)
{
    cpu_set_t allowed;
    if (!core->cpu_list || sched_getaffinity(0, sizeof allowed, &allowed) < 0)
        return true;
    CPU_AND(&allowed, &allowed, &core->cpus);
    return CPU_COUNT(&allowed);
}

void pmus_init(struct pmus *pmus)
{
    *pmus = (struct pmus){ .folder = getenv("PAYOFF_PMUS") ?: SYSFS_FOLDER };
    AUTO_FREE char *described = read_word(pmus->folder, ".", ".", "processor");
    pmus->processor = arena_strdup(&pmus->arena, described) ?: name_processor(&pmus->arena);
    DIR *folder = opendir(pmus->folder);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        add_unit(pmus, entry->d_name);
    closedir(folder);
    vec_sort(&pmus->all, compare_types);
    vec_foreach (pmu, &pmus->all) {
        if (pmu->is_core && may_run_on(pmu))
            vec_push(&pmus->cores, pmu);
    }
}

void pmus_deinit(struct pmus *pmus)
{
    vec_deinit(&pmus->all);
    vec_deinit(&pmus->cores);
    arena_deinit(&pmus->arena);
}

const struct pmu *pmus_find(const struct pmus *pmus, const char *name)
{
    vec_foreach (pmu, &pmus->all) {
        if (text_equal(pmu->name, name))
            return pmu;
    }
    return NULL;
}

bool pmu_has_event(const struct pmus *pmus, const struct pmu *pmu, const char *event)
{
    AUTO_FREE char *terms = read_word(pmus->folder, pmu->name, "events", event);
    return terms;
}

static __u64 *config_word(const char *name, struct perf_event_attr *attr)
{
    if (text_equal(name, "config"))
        return &attr->config;
    if (text_equal(name, "config1"))
        return &attr->config1;
    return text_equal(name, "config2") ? &attr->config2 : NULL;
}

// A format such as "config:0-7,32-35" says where a value's bits go, lowest first.
static bool deposit(char *format, uint64_t value, struct perf_event_attr *attr)
{
    __u64 *word = config_word(strsep(&format, ":"), attr);
    for (const char *ranges = format; word && ranges && *ranges;) {
        unsigned long low, high;
        if (!take_range(&ranges, &low, &high) || high > 63)
            return false;
        for (unsigned long bit = low; bit <= high; bit++, value >>= 1)
            *word = (*word & ~(1ULL << bit)) | (value & 1) << bit;
    }
    return word && !value;
}

static struct error *apply_setting(const struct pmus *pmus, const struct pmu *pmu, const char *term,
                                   struct perf_event_attr *attr)
{
    const char *equals = strchrnul(term, '=');
    AUTO_FREE char *name = xstrndup(term, (size_t)(equals - term));
    uint64_t value = 1;
    if (*equals && !event_number_parse(equals + 1, &value))
        return error_new("%s needs a decimal or 0x number, not '%s'", name, equals + 1);
    __u64 *word = config_word(name, attr);
    if (word) {
        *word = value;
        return NULL;
    }
    AUTO_FREE char *format = read_word(pmus->folder, pmu->name, "format", name);
    if (!format)
        return error_new("%s has no '%s'; %s/%s lists its format and events", pmu->name, name,
                         pmus->folder, pmu->name);
    return deposit(format, value, attr) ? NULL
                                        : error_new("%s does not fit the bits that it has", term);
}

struct error *pmu_apply_term(const struct pmus *pmus, const struct pmu *pmu, const char *term,
                             struct perf_event_attr *attr)
{
    AUTO_FREE char *terms = read_word(pmus->folder, pmu->name, "events", term);
    if (!terms)
        return apply_setting(pmus, pmu, term, attr);
    for (char *rest = terms; rest;)
        TRY(apply_setting(pmus, pmu, strsep(&rest, ","), attr));
    return NULL;
}
