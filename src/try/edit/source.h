// A file of C, C++ or free-form Fortran as a list of lexemes, and changes to its text.
//
// No macro is expanded and no type is known. That is enough, because an edit is only proposed: the
// compiler and the program's output judge it.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

enum lexeme_kind {
    LEXEME_NONE, // beyond either end of the file
    LEXEME_NAME,
    LEXEME_LITERAL,
    LEXEME_MARK,      // a Fortran statement ends with the mark ";", whether it is written or not
    LEXEME_DIRECTIVE, // a whole line for the preprocessor or for OpenMP
};

struct lexeme {
    enum lexeme_kind kind;
    const char *text; // in Fortran, in lower case
    size_t start;
    size_t end;
    uint32_t line;
};

// Positions of lexemes, without `end`.
struct stretch {
    size_t first;
    size_t end;
};

struct source {
    const char *text;
    const char *newline;
    bool is_fortran;
    VEC(struct lexeme) lexemes;
    struct arena arena;
};

// Puts `text` in place of the bytes from `start` to `end`.
struct splice {
    size_t start;
    size_t end;
    const char *text;
};

VEC_TYPE(splice_vec, struct splice);

// Returns false for a file that cannot be read, or is in another language.
bool source_read(const char *path, struct source *source);
void source_deinit(struct source *source);

// Any position will do.
const struct lexeme *source_at(const struct source *source, size_t at);

// Whether the lexeme is one of the words, which have spaces between them.
bool source_is(const struct source *source, size_t at, const char *words);

// The position after the lexeme at `at`, or after the bracket that closes it.
size_t source_skip(const struct source *source, size_t at);

// The first of the words that is in no bracket, or `stretch.end`.
size_t source_find(const struct source *source, struct stretch stretch, const char *words);

// Whether any of the words is in the stretch, at any depth.
bool source_mentions(const struct source *source, struct stretch stretch, const char *words);

bool source_stretches_equal(const struct source *source, struct stretch a, struct stretch b);

// As it is written, comments and all.
const char *source_quote(struct source *source, struct stretch stretch);

// The white space before a lexeme, or NULL unless it begins its line.
const char *source_indent(struct source *source, size_t at);

struct splice source_replacement(const struct source *source, struct stretch stretch,
                                 const char *text);

// The whole text with the splices made. They are in order, and do not overlap.
const char *source_splice(struct source *source, const struct splice_vec *splices);
