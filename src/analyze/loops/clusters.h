// Groups loops that are alike, so that a fix which works on one can be tried on its kin.
//
// Kin have the same character: bound, kind of work, worst way of walking memory, and hindrances.
// They also have nearly the same mix of instructions as the cluster's first and costliest loop.
#pragma once

#include "analyze/loops/study.h"

struct loop_cluster {
    char *character;        // in words
    struct u32_vec members; // places in the study
    double share;           // NAN if the run has no time
};

VEC_TYPE(loop_cluster_vec, struct loop_cluster);

// Clusters the modelled loops, the costliest or else the largest cluster first, and numbers them
// in the study. Of a run with time, only the loops that took some count.
void loops_cluster(struct loop_study *study, struct loop_cluster_vec *clusters);
void loop_clusters_deinit(struct loop_cluster_vec *clusters);
