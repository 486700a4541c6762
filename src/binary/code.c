#include "binary/code.h"

#include "base/map.h"
#include "base/text.h"

struct graphs {
    struct x86_cfg *cfg;
    struct x86_loops *loops;
    bool was_used;
};

MAP_TYPE(graph_map, const struct function *, struct graphs);

struct code {
    struct image *image;
    struct symbols *symbols;
    struct graph_map graphs;
    size_t instruction_count;
    struct id_map dead_ends; // for each target of a call so far, whether it never returns
};

// Of C, C++, Fortran and Rust. A name that ends in `*` is a prefix.
static const char *const never_returning[] = {
    "abort",
    "exit",
    "_exit",
    "_Exit",
    "quick_exit",
    "pthread_exit",
    "longjmp",
    "_longjmp",
    "siglongjmp",
    "__longjmp_chk",
    "__assert_fail",
    "__stack_chk_fail",
    "__chk_fail",
    "__fortify_fail",
    "_Unwind_Resume",
    "__cxa_throw*",
    "__cxa_rethrow",
    "std::terminate",
    "std::__throw_*",
    "_gfortran_runtime_error*",
    "_gfortran_os_error*",
    "_gfortran_stop_*",
    "_gfortran_error_stop_*",
    "core::panicking::*",
    "alloc::alloc::handle_alloc_error",
};

struct code *code_create(struct image *image, struct symbols *symbols)
{
    struct code *code = new_object(struct code);
    code->image = image;
    code->symbols = symbols;
    return code;
}

static void drop(struct code *code, struct graphs *graphs)
{
    if (!graphs->cfg)
        return;
    code->instruction_count -= graphs->cfg->insns.count;
    x86_loops_destroy(take(&graphs->loops));
    x86_cfg_destroy(take(&graphs->cfg));
}

void code_trim(struct code *code, size_t most_instructions)
{
    if (code->instruction_count <= most_instructions)
        return;
    vec_foreach (entry, &code->graphs) {
        if (!entry->value.was_used)
            drop(code, &entry->value);
        entry->value.was_used = false;
    }
}

void code_destroy(struct code *code)
{
    vec_foreach (entry, &code->graphs)
        drop(code, &entry->value);
    graph_map_deinit(&code->graphs);
    id_map_deinit(&code->dead_ends);
    free(code);
}

const char *code_target_name(struct code *code, uint64_t address)
{
    const struct function *function = symbols_find(code->symbols, address);
    if (!function)
        return symbols_slot_name(code->symbols, address);
    return function->body.start == address ? function->name : NULL;
}

static const uint8_t *bytes_at(void *context, uint64_t address, size_t *size)
{
    struct code *code = context;
    return image_bytes(code->image, address, size);
}

static bool is_never_returning(const char *name)
{
    if (!name)
        return false;
    array_foreach (pattern, never_returning) {
        if (name[0] != **pattern)
            continue;
        size_t length = strcspn(*pattern, "*");
        if (strncmp(name, *pattern, length) == 0 &&
            ((*pattern)[length] || !name[length] || name[length] == '@'))
            return true;
    }
    return false;
}

// Asked at every call of every sampled function.
static bool never_returns(void *context, uint64_t target)
{
    struct code *code = context;
    bool is_new;
    uint32_t *verdict = id_map_get(&code->dead_ends, target, &is_new);
    if (is_new)
        *verdict = is_never_returning(code_target_name(code, target));
    return *verdict;
}

const struct x86_loops *code_loops(struct code *code, const struct function *function)
{
    if (!image_is_x86_64(code->image))
        return NULL;
    struct graphs *graphs = graph_map_get(&code->graphs, function, NULL);
    if (!graphs->cfg) {
        struct x86_program program = { bytes_at, never_returns, code };
        struct x86_range ranges[] = {
            { function->body.start, function->body.end },
            { function->cold.start, function->cold.end },
        };
        bool has_cold_part = function->cold.end > function->cold.start;
        graphs->cfg = x86_cfg_create(&program, ranges, has_cold_part ? 2 : 1);
        graphs->loops = x86_loops_create(graphs->cfg);
        code->instruction_count += graphs->cfg->insns.count;
    }
    graphs->was_used = true;
    return graphs->loops;
}
