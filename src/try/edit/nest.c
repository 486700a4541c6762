#include "try/edit/nest.h"

#include "base/text.h"

static size_t after_semicolon(const struct source *source, size_t at)
{
    return source_find(source, (struct stretch){ at, source->lexemes.count }, ";") + 1;
}

static size_t skip_c_statement(const struct source *source, size_t at)
{
    while (source_at(source, at)->kind == LEXEME_DIRECTIVE)
        at++;
    if (source_is(source, at, "{"))
        return source_skip(source, at);
    if (source_is(source, at, "do"))
        return after_semicolon(source, skip_c_statement(source, at + 1));
    if (!source_is(source, at, "for while switch if"))
        return after_semicolon(source, at);
    size_t end = skip_c_statement(source, source_skip(source, at + 1));
    bool has_else = source_is(source, at, "if") && source_is(source, end, "else");
    return has_else ? skip_c_statement(source, end + 1) : end;
}

// for (i = ...; i < ...; i++), with any type, comparison and fixed step.
static const char *find_c_variable(const struct source *source, struct stretch control)
{
    size_t equals = source_find(source, control, "= ;");
    size_t test = source_find(source, control, ";") + 1;
    size_t step = source_find(source, (struct stretch){ test, control.end }, ";") + 1;
    const char *name = source_at(source, equals - 1)->text;
    bool is_tested = source_is(source, test, name) && source_is(source, test + 1, "< <= > >= !=");
    bool is_stepped = source_is(source, step, name)
                          ? source_is(source, step + 1, "++ -- += -=")
                          : source_is(source, step, "++ --") && source_is(source, step + 1, name);
    bool is_alone = source_find(source, control, ", && ||") == control.end;
    return source_is(source, equals, "=") && is_tested && is_stepped && is_alone ? name : NULL;
}

static bool read_c_loop(const struct source *source, size_t at, struct source_loop *loop)
{
    if (!source_is(source, at, "for") || !source_is(source, at + 1, "("))
        return false;
    size_t body = source_skip(source, at + 1);
    size_t end = skip_c_statement(source, body);
    bool has_braces = source_is(source, body, "{");
    *loop = (struct source_loop){ { at, end },
                                  { at, body },
                                  { body + has_braces, end - has_braces },
                                  find_c_variable(source, (struct stretch){ at + 2, body - 1 }) };
    return end <= source->lexemes.count;
}

// One that ends at a label is not understood.
static bool begins_do(const struct source *source, size_t at)
{
    bool begins_statement =
        source_is(source, at - 1, "; :") || source_at(source, at - 1)->kind == LEXEME_DIRECTIVE;
    return begins_statement && source_is(source, at, "do") &&
           (source_at(source, at + 1)->kind == LEXEME_NAME || source_is(source, at + 1, ";"));
}

static bool read_fortran_loop(const struct source *source, size_t at, struct source_loop *loop)
{
    if (!begins_do(source, at))
        return false;
    size_t body = after_semicolon(source, at);
    size_t end = body;
    for (unsigned depth = 1; end < source->lexemes.count; end++) {
        depth += begins_do(source, end);
        depth -= source_is(source, end, "enddo") ||
                 (source_is(source, end, "end") && source_is(source, end + 1, "do"));
        if (!depth)
            break;
    }
    bool counts = source_is(source, at + 2, "=") && !source_is(source, at - 1, ":");
    *loop = (struct source_loop){ { at, after_semicolon(source, end) },
                                  { at, body - 1 },
                                  { body, end },
                                  counts ? source_at(source, at + 1)->text : NULL };
    return loop->whole.end <= source->lexemes.count;
}

bool loop_has_pragma(const struct source *source, const struct source_loop *loop)
{
    const struct lexeme *before = source_at(source, loop->whole.first - 1);
    return before->kind == LEXEME_DIRECTIVE &&
           (before->text[0] == '!' || strstr(before->text, "omp ") || strstr(before->text, "GCC "));
}

bool source_read_loop(const struct source *source, size_t at, struct source_loop *loop)
{
    return source->is_fortran ? read_fortran_loop(source, at, loop) : read_c_loop(source, at, loop);
}

void source_find_nest(const struct source *source, uint32_t line, struct source_loop *inner,
                      struct source_loop *outer)
{
    *inner = *outer = (struct source_loop){ 0 };
    for (size_t at = 0; at < source->lexemes.count && source_at(source, at)->line <= line; at++) {
        struct source_loop loop;
        if (source_read_loop(source, at, &loop) &&
            source_at(source, loop.whole.end - 1)->line >= line &&
            (!inner->whole.end || at < inner->whole.end)) {
            *outer = *inner;
            *inner = loop;
        }
    }
}
