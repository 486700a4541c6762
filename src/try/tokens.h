// Splits a line of a program's output into words and numbers, and says which look like times.
#pragma once

#include "base/vec.h"

struct span {
    const char *start;
    size_t length;
};

enum token_kind {
    TOKEN_WORD, // or one mark
    TOKEN_CODE, // letters and digits, such as a hash
    TOKEN_INTEGER,
    TOKEN_REAL,
    TOKEN_CLOCK, // 12:34:56
};

struct token {
    struct span text; // with a unit of time that follows it
    enum token_kind kind;
    double value;
    unsigned digits; // significant ones
    bool is_time;    // by its unit or its label; or a rate; or the time of day
    double seconds;  // that it stands for; 0 if it is no duration, INFINITY if it may be a result
};

VEC_TYPE(token_vec, struct token);

// Replaces the contents of `tokens`. White space makes none.
void tokens_split(struct span line, struct token_vec *tokens);

bool spans_equal(struct span a, struct span b);
