#include "import/perf/binaries.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/kernel.h"

#define VDSO_PATH "[vdso]"

// perf adds the name of a symbol, and gives that symbol's address as the offset.
#define KERNEL_PATH "[kernel.kallsyms]"

#define REMEDY "Name the right file with --binary when you import"

// Older versions of perf pad a short id with zeros.
static bool has_build_id(const struct image *image, const char *recorded)
{
    const char *id = image_build_id(image);
    if (!id || !text_starts_with(recorded, id))
        return false;
    const char *rest = recorded + strlen(id);
    return !rest[strspn(rest, "0")];
}

static bool open_build(const char *path, const char *build_id, struct image **result)
{
    AUTO_PTR(image_destroy) struct image *image = NULL;
    if (!succeeded(image_open(path, &image)) || !has_build_id(image, build_id))
        return false;
    *result = take(&image);
    return true;
}

// perf keeps a copy of each file that had samples.
static bool open_cached(const char *build_id, const char *name, struct image **image)
{
    const char *home = getenv("HOME");
    if (!home)
        return false;
    AUTO_FREE char *path =
        xasprintf("%s/.debug/.build-id/%.2s/%s/%s", home, build_id, build_id + 2, name);
    return open_build(path, build_id, image);
}

static bool has_running_release(const struct perf_header *header)
{
    struct utsname system;
    return uname(&system) == 0 && text_equal(system.release, header->kernel);
}

static struct error *open_vdso(const struct binaries *binaries, const struct code_mapping *mapping,
                               const char *build_id, struct image **result)
{
    const Elf64_Ehdr *own = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    AUTO_PTR(image_destroy) struct image *image = NULL;
    if (own && mapping->end > UINT32_MAX) {
        size_t size = own->e_shoff + (size_t)own->e_shnum * own->e_shentsize;
        TRY(image_open_memory(own, size, VDSO_PATH, &image));
    }
    if (image &&
        (build_id ? has_build_id(image, build_id) : has_running_release(binaries->header))) {
        *result = take(&image);
        return NULL;
    }
    if (build_id && open_cached(build_id, "vdso", result))
        return NULL;
    return error_new("it belongs to another kernel");
}

static struct error *open_by_build_id(const struct binaries *binaries, const char *path,
                                      const char *build_id, struct image **image)
{
    vec_foreach (given, &binaries->job->options->binaries) {
        if (open_build(*given, build_id, image))
            return NULL;
    }
    if (open_build(path, build_id, image) || open_cached(build_id, "elf", image))
        return NULL;
    return error_new("%s (the recorded build id is %s). " REMEDY,
                     access(path, F_OK) == 0 ? "the file here is another build" : "it is not here",
                     build_id);
}

static struct error *open_by_age(const struct binaries *binaries,
                                 const struct code_mapping *mapping, struct image **image)
{
    vec_foreach (given, &binaries->job->options->binaries) {
        if (text_equal(path_base(*given), path_base(mapping->path)))
            return image_open(*given, image);
    }
    struct stat status;
    if (stat(mapping->path, &status) != 0)
        return error_new("it is not here. " REMEDY);
    if ((uint32_t)status.st_ino != (uint32_t)mapping->inode ||
        status.st_mtime > binaries->job->modified)
        return error_new("the file here may not be the one that ran. " REMEDY);
    return image_open(mapping->path, image);
}

struct error *binaries_open(void *context, const struct code_mapping *mapping, struct image **image)
{
    const struct binaries *binaries = context;
    const char *build_id =
        mapping->build_id ?: perf_header_build_id(binaries->header, mapping->path);
    if (text_equal(mapping->path, VDSO_PATH))
        return open_vdso(binaries, mapping, build_id, image);
    if (build_id)
        return open_by_build_id(binaries, mapping->path, build_id, image);
    return open_by_age(binaries, mapping, image);
}

// 0 if it is hidden from this user. The symbols that perf chooses are among the first.
static uint64_t kernel_address_of(const char *symbol)
{
    AUTO_FILE FILE *symbols = fopen(KALLSYMS_PATH, "re");
    AUTO_FREE char *ending = xasprintf(" %s\n", symbol);
    char line[1024];
    while (symbols && fgets(line, sizeof line, symbols)) {
        if (text_ends_with(line, ending))
            return strtoull(line, NULL, 16);
    }
    return 0;
}

bool binaries_is_running_kernel(const struct binaries *binaries, const struct code_mapping *mapping)
{
    return text_starts_with(mapping->path, KERNEL_PATH) && mapping->offset &&
           has_running_release(binaries->header) &&
           kernel_address_of(mapping->path + strlen(KERNEL_PATH)) == mapping->offset;
}
