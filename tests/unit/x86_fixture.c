#include "x86_fixture.h"

#define HLT 0xf4

static const uint8_t *bytes_at(void *context, uint64_t address, size_t *size)
{
    const struct snippet *snippet = context;
    size_t total = (size_t)(snippet->end - snippet->start);
    size_t offset = address - SNIPPET_BASE;
    if (offset >= total)
        return NULL;
    *size = total - offset;
    return snippet->start + offset;
}

static bool never_returns(void *context, uint64_t target)
{
    size_t size;
    const uint8_t *bytes = bytes_at(context, target, &size);
    return bytes && *bytes == HLT;
}

struct x86_program snippet_program(struct snippet *snippet)
{
    return (struct x86_program){ bytes_at, never_returns, snippet };
}

struct function *function_create(struct snippet snippet)
{
    struct function *function = new_object(struct function);
    function->snippet = snippet;
    struct x86_program program = snippet_program(&function->snippet);
    struct x86_range range = { SNIPPET_BASE, SNIPPET_BASE + (snippet.code_end - snippet.start) };
    function->cfg = x86_cfg_create(&program, &range, 1);
    function->loops = x86_loops_create(function->cfg);
    return function;
}

void function_destroy(struct function *function)
{
    x86_loops_destroy(function->loops);
    x86_cfg_destroy(function->cfg);
    free(function);
}

struct x86_insn decode_snippet(struct snippet snippet)
{
    struct x86_insn insn;
    assert_true(x86_decode(snippet.start, snippet.end - snippet.start, SNIPPET_BASE, &insn));
    return insn;
}
