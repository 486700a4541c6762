#include "binary/image.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "binary/layout.h"
#include "binary/mapping.h"

// What all handles on a file share. Only `handles` ever changes.
struct contents {
    atomic_size_t handles;
    char *path;
    int64_t mtime;
    struct mapping_guard *guard; // NULL if the bytes are on the heap
    struct layout layout;
};

struct image {
    struct contents *contents;
    Elf *elf;
};

static struct image *handle_create(struct contents *contents)
{
    struct image *image = new_object(struct image);
    contents->handles++;
    image->contents = contents;
    elf_version(EV_CURRENT);
    // libelf writes to these bytes only to decompress a section, which we never ask of it.
    image->elf = elf_memory((char *)contents->layout.bytes, contents->layout.size);
    return image;
}

static void contents_destroy(struct contents *contents)
{
    void *bytes = (void *)contents->layout.bytes;
    if (contents->guard) {
        mapping_guard_destroy(contents->guard);
        munmap(bytes, contents->layout.size);
    } else {
        free(bytes);
    }
    layout_deinit(&contents->layout);
    free(contents->path);
    free(contents);
}

void image_destroy(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    if (--image->contents->handles == 0)
        contents_destroy(image->contents);
    free(image);
}

struct image *image_share(const struct image *image)
{
    return handle_create(image->contents);
}

static struct contents *contents_create(const char *path, const void *bytes, size_t size)
{
    struct contents *contents = new_object(struct contents);
    contents->path = xstrdup(path);
    contents->layout.bytes = bytes;
    contents->layout.size = size;
    return contents;
}

// Takes the contents over.
static struct error *open_contents(struct contents *contents, bool is_loadable,
                                   struct image **result)
{
    AUTO_PTR(image_destroy) struct image *image = handle_create(contents);
    TRY(error_wrap(layout_read(&contents->layout, image->elf, is_loadable), "cannot read %s",
                   contents->path));
    *result = take(&image);
    return NULL;
}

static struct error *open_fd(int fd, const char *path, bool is_loadable, struct image **result)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_errno("cannot read %s", path);
    if (!S_ISREG(status.st_mode))
        return error_new("cannot read %s: it is not a regular file", path);
    size_t size = (size_t)status.st_size;
    if (!size)
        return error_new("cannot read %s: it is empty, not an ELF file", path);
    void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_errno("cannot map %s", path);

    struct contents *contents = contents_create(path, bytes, size);
    contents->mtime = status.st_mtime;
    contents->guard = mapping_guard_create(bytes, size);
    return open_contents(contents, is_loadable, result);
}

static struct error *open_path(const char *path, bool is_loadable, struct image **result)
{
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_errno("cannot read %s", path);
    return open_fd(fd, path, is_loadable, result);
}

struct error *image_open(const char *path, struct image **result)
{
    return open_path(path, true, result);
}

struct error *image_open_debug(const char *path, struct image **result)
{
    return open_path(path, false, result);
}

struct error *image_open_fd(int fd, const char *path, struct image **result)
{
    return open_fd(fd, path, true, result);
}

struct error *image_open_memory(const void *bytes, size_t size, const char *path,
                                struct image **result)
{
    return open_contents(contents_create(path, xmemdup(bytes, size), size), true, result);
}

const struct layout *image_layout(const struct image *image)
{
    return &image->contents->layout;
}

Elf *image_elf(const struct image *image)
{
    return image->elf;
}

const char *image_path(const struct image *image)
{
    return image->contents->path;
}

const char *image_build_id(const struct image *image)
{
    return image_layout(image)->build_id;
}

int64_t image_mtime(const struct image *image)
{
    return image->contents->mtime;
}

uint64_t image_entry(const struct image *image)
{
    return image_layout(image)->header.e_entry;
}

bool image_is_x86_64(const struct image *image)
{
    const GElf_Ehdr *header = &image_layout(image)->header;
    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_machine == EM_X86_64;
}

bool image_has_shrunk(const struct image *image)
{
    return mapping_guard_has_fired(image->contents->guard);
}

void image_release_pages(const struct image *image)
{
    const struct layout *layout = image_layout(image);
    if (image->contents->guard)
        madvise((void *)layout->bytes, layout->size, MADV_DONTNEED);
}

bool image_address_of_offset(const struct image *image, uint64_t offset, uint64_t *address)
{
    const struct layout *layout = image_layout(image);
    vec_foreach (segment, &layout->segments) {
        if (segment->p_type == PT_LOAD && offset - segment->p_offset < segment->p_filesz) {
            *address = segment->p_vaddr + (offset - segment->p_offset);
            return true;
        }
    }
    return false;
}

// How many of the `size` bytes from `offset` belong to the segment.
static uint64_t overlap(const GElf_Phdr *segment, uint64_t offset, uint64_t size)
{
    uint64_t start = MAX(offset, segment->p_offset);
    uint64_t end = MIN(offset + size, segment->p_offset + segment->p_filesz);
    return start < end ? end - start : 0;
}

bool image_address_of_mapping(const struct image *image, uint64_t offset, uint64_t size,
                              uint64_t *address)
{
    const struct layout *layout = image_layout(image);
    uint64_t most = 0;
    vec_foreach (segment, &layout->segments) {
        bool is_code = segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
        if (is_code && overlap(segment, offset, size) > most) {
            most = overlap(segment, offset, size);
            *address = segment->p_vaddr - segment->p_offset + offset;
        }
    }
    return most || image_address_of_offset(image, offset, address);
}

const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t *size)
{
    const struct layout *layout = image_layout(image);
    vec_foreach (segment, &layout->segments) {
        uint64_t within = address - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
            *size = segment->p_filesz - within;
            return layout->bytes + segment->p_offset + within;
        }
    }
    *size = 0;
    return NULL;
}
