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

static void add_to_digest(uint64_t *digest, const void *bytes, size_t size)
{
    *digest = (uint64_t)crc32_z(*digest >> 32, bytes, size) << 32 |
              (uint32_t)(*digest * 31 + hash_bytes(bytes, size));
}

// The names of libraries count. The run path does not, since it names the shadow.
static void add_dynamic_strings(uint64_t *digest, const Elf_Data *data, const char *shadow)
{
    for (size_t at = 0, length; at < data->d_size; at += length + 1) {
        const char *string = (const char *)data->d_buf + at;
        length = strnlen(string, data->d_size - at);
        if (!memmem(string, length, shadow, strlen(shadow)))
            add_to_digest(digest, string, length);
    }
}

// Returns false if the file has nothing that is loaded.
static bool add_loaded_sections(uint64_t *digest, const char *path, const char *shadow)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_PTR(elf_end) Elf *elf = open_elf(fd);
    bool has_any = false;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        const Elf_Data *data = elf_rawdata(section, NULL);
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) || !data)
            continue;
        has_any = true;
        add_to_digest(digest, &header.sh_size, sizeof header.sh_size);
        if (data->d_buf && header.sh_type == SHT_STRTAB)
            add_dynamic_strings(digest, data, shadow);
        else if (data->d_buf && header.sh_type != SHT_NOTE) // a note holds the build id
            add_to_digest(digest, data->d_buf, data->d_size);
    }
    return has_any;
}

uint64_t variant_digest(const struct project *project, struct variant *variant)
{
    struct shadow *shadow = &variant->shadow;
    uint64_t digest = 0;
    vec_foreach (product, &project->build.products) {
        if (!add_loaded_sections(&digest, shadow_path(shadow, product->output), shadow->prefix))
            return 0;
    }
    return digest;
}
