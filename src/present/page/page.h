// One HTML file that holds the code of web/ and any number of named documents, most of them JSON.
//
// A document is compressed and in base64, so no text of the user's is ever markup, and the browser
// decodes only those that a view asks for.
#pragma once

#include "base/error.h"

// How every page begins.
#define PAGE_SIGNATURE "<!doctype html>\n<!-- A page from payoff html. -->\n"

void page_begin(FILE *page);
void page_end(FILE *page);

// Adds some documents to a page.
struct page_part {
    struct error *(*add)(const void *context, FILE *page);
    const void *context;
};

// Makes the parts on two threads, so they must share nothing that they change. They are begun in
// order, and stand in the page in that order.
MUST_CHECK struct error *page_add_parts(const struct page_part *parts, size_t count, FILE *page);

// Writes a whole document to the stream.
typedef struct error *document_writer(const void *context, FILE *stream);

// Adds nothing if the writer fails. The name is the program's own, and needs no escaping.
MUST_CHECK struct error *page_add_document(const char *name, document_writer *write,
                                           const void *context, FILE *page);
