#include "binary/mini_debug.h"

#include <lzma.h>

#include "base/strbuf.h"
#include "binary/layout.h"

#define MOST_BYTES (64 * MIB)

static bool unpack(const Elf_Data *packed, struct strbuf *bytes)
{
    AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, 2 * MOST_BYTES, 0);
    stream.next_in = packed->d_buf;
    stream.avail_in = packed->d_size;
    while (status == LZMA_OK && bytes->count < MOST_BYTES) {
        uint8_t piece[16 * KIB];
        stream.next_out = piece;
        stream.avail_out = sizeof piece;
        status = lzma_code(&stream, LZMA_FINISH);
        strbuf_append(bytes, (const char *)piece, sizeof piece - stream.avail_out);
    }
    return status == LZMA_STREAM_END;
}

struct image *mini_debug_open(const struct image *image)
{
    const struct section *section = image_section(image, ".gnu_debugdata");
    const Elf_Data *packed = section ? image_section_data(image, section) : NULL;
    AUTO(strbuf_deinit) struct strbuf bytes = { 0 };
    struct image *mini;
    if (!packed || !unpack(packed, &bytes) ||
        !succeeded(image_open_memory(bytes.items, bytes.count, image_path(image), &mini)))
        return NULL;
    return mini;
}
