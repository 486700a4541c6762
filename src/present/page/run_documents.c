#include "present/page/run_documents.h"

#include "analyze/stored_machine.h"
#include "present/json.h"
#include "present/listing.h"
#include "present/machine.h"
#include "present/page/breakdown_data.h"
#include "present/page/page.h"
#include "present/page/timeline_json.h"

#define MOST_LISTINGS 200
#define LISTING_BYTES 2000000 // of the page, after which no more are added

// A timeline gets coarser as threads get more.
#define MOST_SLICES 300
#define LEAST_SLICES 20
#define SLICES_OF_ALL_THREADS 100000

static const struct strset no_notes;

static struct error *write_names(const void *breakdown, FILE *stream)
{
    json_begin_document(&no_notes, stream);
    breakdown_add_json(breakdown, stream);
    json_end_document(stream);
    return NULL;
}

static struct error *write_integers(const void *breakdown, FILE *stream)
{
    breakdown_write_integers(breakdown, stream);
    return NULL;
}

struct error *page_add_breakdown(const char *name, const struct run *run, FILE *page)
{
    AUTO(breakdown_deinit) struct breakdown breakdown;
    AUTO_FREE char *integers = xasprintf("%s-integers", name);
    TRY(breakdown_init(&breakdown, run));
    TRY(page_add_document(name, write_names, &breakdown, page));
    return page_add_document(integers, write_integers, &breakdown, page);
}

static struct error *write_walk(const void *walk, FILE *stream)
{
    json_begin_document(&no_notes, stream);
    walk_add_json(walk, stream);
    json_end_document(stream);
    return NULL;
}

struct error *page_add_walks(const char *name, const struct run *run, FILE *page)
{
    static const char *const suffixes[] = { [WALK_INLINES] = "places", [WALK_LOOPS] = "loops" };
    for (enum walk_kind kind = 0; kind < ARRAY_SIZE(suffixes); kind++) {
        AUTO(walk_deinit) struct walk walk;
        AUTO_FREE char *whole_name = xasprintf("%s-%s", name, suffixes[kind]);
        TRY(walk_init(&walk, run, kind));
        TRY(page_add_document(whole_name, write_walk, &walk, page));
    }
    return NULL;
}

static struct error *write_timeline(const void *context, FILE *stream)
{
    const struct run *run = context;
    size_t slices = MIN(MAX(SLICES_OF_ALL_THREADS / run->threads.count, LEAST_SLICES), MOST_SLICES);
    AUTO(timeline_deinit) struct timeline timeline = { 0 };
    TRY(timeline_init(&timeline, run, slices));
    json_begin_document(&no_notes, stream);
    timeline_add_json(&timeline, stream);
    json_end_document(stream);
    return NULL;
}

struct error *page_add_timeline(const struct run *run, FILE *page)
{
    return page_add_document("timeline", write_timeline, run, page);
}

static struct error *write_machine(const void *run, FILE *stream)
{
    AUTO(machine_profile_deinit) struct machine_profile profile = { 0 };
    stored_machine_load(run, &profile);
    json_begin_document(&no_notes, stream);
    machine_add_json(&profile, stream);
    json_end_document(stream);
    return NULL;
}

struct error *page_add_machine(const struct run *run, FILE *page)
{
    return run->machines.count > 1 ? page_add_document("machine", write_machine, run, page) : NULL;
}

struct listings {
    const struct run *run;
    struct annotation_vec annotations;
    struct strset notes;
    size_t written;
};

static void listings_deinit(struct listings *listings)
{
    annotations_deinit(&listings->annotations);
    strset_deinit(&listings->notes);
}

static struct error *write_listing(const void *context, FILE *stream)
{
    const struct listings *listings = context;
    json_t *listing =
        json_of_annotation(listings->run, &listings->annotations.items[listings->written]);
    json_t *instructions = json_object_get(listing, "instructions");
    for (size_t i = 0; i < json_array_size(instructions); i++) { // the page shows neither
        json_object_del(json_array_get(instructions, i), "bytes");
        json_object_del(json_array_get(instructions, i), "source");
    }
    json_begin_document(&no_notes, stream);
    json_add_member("listing", listing, stream);
    json_end_document(stream);
    return NULL;
}

static struct error *write_index(const void *context, FILE *stream)
{
    const struct listings *listings = context;
    const struct run *run = listings->run;
    json_t *names = json_array();
    for (size_t i = 0; i < listings->written; i++) {
        const struct annotation *annotation = &listings->annotations.items[i];
        const struct run_function *function = &run->functions.items[annotation->function];
        json_array_append_new(names, json_pack("{so so so}", "function",
                                               json_of_text(function->full_name), "module",
                                               json_of_text(run_module_name(run, function->module)),
                                               "totals", json_of_totals(&annotation->lines)));
    }
    json_begin_document(&listings->notes, stream);
    json_add_member("functions", names, stream);
    json_end_document(stream);
    return NULL;
}

struct error *page_add_listings(const struct query *query, const struct string_vec *source_map,
                                FILE *page)
{
    AUTO(listings_deinit) struct listings listings = { .run = query->run };
    struct annotation_options options = { .source_map = *source_map, .costliest = MOST_LISTINGS };
    TRY(annotate(query, &options, &listings.annotations, &listings.notes));
    long end = ftell(page) + LISTING_BYTES;
    for (; listings.written < listings.annotations.count && ftell(page) < end; listings.written++) {
        AUTO_FREE char *name = xasprintf("listing-%zu", listings.written);
        TRY(page_add_document(name, write_listing, &listings, page));
    }
    return page_add_document("listings", write_index, &listings, page);
}
