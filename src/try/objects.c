#include "try/objects.h"

#include <fcntl.h>
#include <gelf.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "try/rebuild.h"

// Of the time in the program's own code.
#define COVERED_SHARE 0.97
#define MOST_UNFOUND_SHARE 0.2

// With more hot sources than this, it is simpler to change the flags of all.
#define MOST_NAMED_SOURCES 4
#define QUICK_BUILD_SHARE 0.04

DEFINE_AUTO_PTR(Elf, elf_end)

static Elf *open_elf(int fd)
{
    elf_version(EV_CURRENT);
    return fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
}

static void list_functions(const char *path, struct strset *names)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_PTR(elf_end) Elf *elf = open_elf(fd);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Sym symbol;
        for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
            const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
            if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF)
                continue;
            AUTO_FREE char *plain = demangle(name);
            strset_add(names, plain, NULL);
        }
    }
}

// Gives the share of the time in functions that no object defines.
static double mark_definers(struct project *project, const struct hot_function_vec *functions,
                            size_t count, bool *is_hot)
{
    const struct step_vec *steps = &project->build.steps;
    struct shadow *baseline = &project->variants.items[0]->shadow;
    AUTO_FREE bool *is_found = new_array(bool, count + 1);
    vec_foreach (step, steps) {
        AUTO(strset_deinit) struct strset names = { 0 };
        if (step->sources.count)
            list_functions(shadow_path(baseline, step->output), &names);
        for (size_t i = 0; i < count; i++) {
            if (strset_find(&names, functions->items[i].name) != HASH_ABSENT)
                is_found[i] = is_hot[step - steps->items] = true;
        }
    }
    double unfound = 0;
    for (size_t i = 0; i < count; i++)
        unfound += is_found[i] ? 0 : functions->items[i].share;
    return unfound;
}

// Meson has flags for a target and none for a file. A target's objects share a folder.
static void spread_over_targets(const struct step_vec *steps, bool *is_hot)
{
    vec_foreach (hot, steps) {
        AUTO_FREE char *folder = path_folder(hot->output);
        for (size_t i = 0; is_hot[hot - steps->items] && i < steps->count; i++) {
            AUTO_FREE char *other = path_folder(steps->items[i].output);
            is_hot[i] |= step_compiles(&steps->items[i]) && text_equal(folder, other);
        }
    }
}

void project_find_hot_steps(struct project *project, const struct hot_function_vec *functions)
{
    const struct step_vec *steps = &project->build.steps;
    double total = 0;
    vec_foreach (function, functions)
        total += function->share;
    size_t count = 0;
    for (double sum = 0; count < functions->count && sum < COVERED_SHARE * total; count++)
        sum += functions->items[count].share;

    bool *is_hot = arena_array(&project->scratch->arena, bool, steps->count);
    if (mark_definers(project, functions, count, is_hot) >= MOST_UNFOUND_SHARE * total)
        return;
    if (project->build.system == BUILD_MESON)
        spread_over_targets(steps, is_hot);
    size_t hot_count = 0;
    for (size_t i = 0; i < steps->count; i++)
        hot_count += is_hot[i];
    bool is_quick = project_build_seconds(project, true) <
                    QUICK_BUILD_SHARE * scratch_seconds_left(project->scratch);
    if (hot_count <= MOST_NAMED_SOURCES || !is_quick)
        project->is_hot = is_hot;
}

uint64_t variant_digest(const struct project *project, struct variant *variant)
{
    uint32_t crc = 0;
    uint32_t hash = 0;
    vec_foreach (product, &project->build.products) {
        AUTO_FD int fd = open(shadow_path(&variant->shadow, product->output), O_RDONLY | O_CLOEXEC);
        AUTO_PTR(elf_end) Elf *elf = open_elf(fd);
        size_t hashed = 0;
        GElf_Shdr header;
        for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
            const Elf_Data *data = elf_rawdata(section, NULL);
            if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) || !data)
                continue;
            hash = hash * 31 + (uint32_t)header.sh_size;
            // Notes hold the build id, and the dynamic strings the shadow's name.
            if (data->d_buf && header.sh_type != SHT_NOTE && header.sh_type != SHT_STRTAB) {
                crc = (uint32_t)crc32_z(crc, data->d_buf, data->d_size);
                hash ^= hash_bytes(data->d_buf, data->d_size);
                hashed++;
            }
        }
        if (!hashed)
            return 0;
    }
    return (uint64_t)crc << 32 | hash;
}
