#include "present/page/page.h"

#include <libdeflate.h>
#include <stdio_ext.h>

#include "base/alloc.h"
#include "base/memory_file.h"
#include "present/page/assets.h"

EMBED_FILE(page_head, "web/head.html");

// Higher levels are slow over long lists of integers, and save little.
#define COMPRESSION_LEVEL 5

static void write_base64(const void *data, size_t size, FILE *page)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const uint8_t *bytes = data;
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            fputc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', page);
    }
}

// The modules import each other by the names that this gives them, so they need no bundler.
static void write_import_map(FILE *page)
{
    fputs("<script type=\"importmap\">{\"imports\": {", page);
    for (const struct page_asset *module = page_modules; module->name; module++) {
        fprintf(page, "%s\n\"#%s\": \"data:text/javascript;charset=utf-8;base64,",
                module == page_modules ? "" : ",", module->name);
        write_base64(module->text, strlen(module->text), page);
        fputc('"', page);
    }
    fputs("}}</script>\n", page);
}

void page_begin(FILE *page)
{
    fprintf(page, PAGE_SIGNATURE "%s", page_head);
    for (const struct page_asset *style = page_styles; style->name; style++)
        fprintf(page, "<style>\n%s</style>\n", style->text);
    write_import_map(page);
}

void page_end(FILE *page)
{
    fputs("<script type=\"module\">import \"#main.js\";</script>\n"
          "<body aria-busy=\"true\"><noscript>This page needs JavaScript.</noscript></body>\n"
          "</html>\n",
          page);
}

static struct error *embed(const char *name, const char *text, size_t size, FILE *page)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(COMPRESSION_LEVEL);
    if (!compressor)
        return error_new("compressing the page's data: out of memory");
    size_t room = libdeflate_zlib_compress_bound(compressor, size);
    AUTO_FREE uint8_t *packed = new_array(uint8_t, room);
    size_t packed_size = libdeflate_zlib_compress(compressor, text, size, packed, room);
    libdeflate_free_compressor(compressor);
    fprintf(page, "<script type=\"application/zlib\" id=\"document-%s\">", name);
    write_base64(packed, packed_size, page);
    fputs("</script>\n", page);
    return NULL;
}

struct error *page_add_document(const char *name, document_writer *write, const void *context,
                                FILE *page)
{
    AUTO(memory_file_deinit) struct memory_file memory = { 0 };
    TRY(memory_file_open(&memory));
    __fsetlocking(memory.stream, FSETLOCKING_BYCALLER); // JSON comes a few bytes at a time
    struct error *error = write(context, memory.stream);
    TRY(memory_file_close(&memory, error));
    return embed(name, memory.bytes, memory.size, page);
}
