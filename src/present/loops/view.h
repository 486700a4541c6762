// A study of loops, for people and for scripts.
#pragma once

#include <jansson.h>

#include "analyze/annotate/source_finder.h"
#include "analyze/loops/clusters.h"
#include "analyze/loops/commentary.h"
#include "analyze/table.h"
#include "present/terminal.h"

struct loops_view {
    const struct loop_study *study;
    const struct loop_cluster_vec *clusters; // NULL unless they are wanted
    struct source_finder *sources;
    size_t limit; // on source loops or clusters; 0 for all
    size_t path;  // whose instructions are listed, from 0
    enum x86_syntax syntax;
    bool shows_detail;
    bool shows_all_parts; // in detail; else only the main ones, and those that took time
    bool shows_pipeline;
    unsigned iterations; // of the pipeline; 0 to suit the loop
};

void loops_write_text(const struct loops_view *view, const struct terminal *terminal);

// Adds the members of a JSON document that has been begun.
void loops_add_json(const struct loops_view *view, FILE *stream);

// Fills an empty table with a row for each loop.
void loops_tabulate(const struct loops_view *view, struct table *table);

// The rest is for this folder.

// How many of the study's loops lie within the limit.
size_t loops_view_count(const struct loops_view *view);

// The iterations to schedule.
uint32_t loops_view_iterations(const struct loops_view *view, const struct model_path *path);

// "file:line", or else the address. The caller frees it.
char *loop_label(const struct loop_study *study, const struct studied_loop *loop);

// With ">=" before a lower bound and "~" before a noisy one; "-" for NULL.
struct figure figure_cycles(const struct model_estimate *estimate);

// A whole percentage, or "-" for NAN.
struct figure figure_rough_percent(double share);

void loop_write_detail(const struct loops_view *view, const struct studied_loop *loop,
                       const struct terminal *terminal);
void loop_write_pipeline(const struct loops_view *view, const struct studied_loop *loop,
                         const struct terminal *terminal);

// These add nothing for NULL.
void loop_write_behaviour(const struct loop_behaviour *seen, const struct terminal *terminal);
void json_set_behaviour(json_t *object, const struct loop_behaviour *seen);

// What a main path's mix and streams come to, as labelled paragraphs.
void path_write_metrics(const struct model_path *path, unsigned vector_bytes,
                        const struct terminal *terminal);

#define LABEL_WIDTH 10

// Writes a paragraph after a label that is padded to a common width. Nothing, if `text` is empty.
void write_labelled(const struct terminal *terminal, const char *label, const char *text);

// Members of a loop's JSON object that describe one path.
json_t *json_of_instructions(const struct commentary *commentary);
json_t *json_of_pipeline(const struct loops_view *view, const struct model_path *path);
void json_set_metrics(json_t *object, const struct model_path *path, unsigned vector_bytes);
void json_set_estimate(json_t *object, const struct model_path *path,
                       const struct model_estimate *estimate);

// The counts of a mix that scripts get, by name. The list ends with one that has no name.
struct mix_count {
    const char *name;
    size_t offset;
};

extern const struct mix_count mix_counts[];
uint32_t mix_count_in(const struct mix_count *count, const struct model_mix *mix);
