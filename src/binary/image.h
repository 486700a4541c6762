// One ELF file, mapped read-only. Addresses are those in the file, before any load bias.
//
// Opening checks the headers, so a damaged or foreign file gives an error. If the file shrinks on
// disk afterwards, the lost bytes read as zeros. An image holds no file descriptor.
// A handle, and all that is made from it, belongs to one thread at a time: see image_share().
#pragma once

#include "base/error.h"

struct image;

struct address_range {
    uint64_t start;
    uint64_t end; // one past the last byte
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address >= range.start && address < range.end;
}

MUST_CHECK struct error *image_open(const char *path, struct image **result);

// `fd` stays the caller's. `path` is the name that the file is known by, which need not exist.
MUST_CHECK struct error *image_open_fd(int fd, const char *path, struct image **result);

// Copies the bytes.
MUST_CHECK struct error *image_open_memory(const void *bytes, size_t size, const char *path,
                                           struct image **result);

// Another handle on the same bytes, for another thread. Either may outlive the other.
struct image *image_share(const struct image *image);

void image_destroy(struct image *image);
DEFINE_AUTO_PTR(struct image, image_destroy)

const char *image_path(const struct image *image);
const char *image_build_id(const struct image *image); // in hexadecimal, or NULL
int64_t image_mtime(const struct image *image);        // seconds since 1970; 0 if from memory
uint64_t image_entry(const struct image *image);       // 0 if it has none

// Other images have names and lines, but cannot be unwound or decoded.
bool image_is_x86_64(const struct image *image);

// Whether some of the file has vanished since it was opened, so that what was read may be wrong.
bool image_has_shrunk(const struct image *image);

// The address of the byte at a file offset. False if that byte is never loaded.
bool image_address_of_offset(const struct image *image, uint64_t offset, uint64_t *address);

// The address at which an executable mapping of `size` bytes from `offset` begins. This is not the
// address of its first byte, which lld and mold give to another segment that shares the page.
bool image_address_of_mapping(const struct image *image, uint64_t offset, uint64_t size,
                              uint64_t *address);

// The bytes from `address` to the end of their segment, or NULL. They live as long as the image.
const uint8_t *image_bytes(const struct image *image, uint64_t address, size_t *size);
