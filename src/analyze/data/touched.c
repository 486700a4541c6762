#include "analyze/data/touched.h"

#include "base/text.h"

#define MOST_NAMES 3

// A name with less of the costliest one's samples is beside the point.
#define LEAST_PART 20

// Some instructions of a function or, with no addresses, a loop.
struct code_choice {
    uint32_t function;
    const uint64_t *addresses;
    size_t count;
    uint32_t loop;
};

struct weighted_name {
    const char *name;
    int64_t weight;
};

struct weighted_names {
    VEC_FIELDS(struct weighted_name); // in the order of `names`
    struct strset names;
};

static void weighted_names_deinit(struct weighted_names *weighted_names)
{
    vec_deinit(weighted_names);
    strset_deinit(&weighted_names->names);
}

bool data_name_datum(const struct run *run, const struct run_datum *datum, struct strbuf *name)
{
    const struct run_object *object = &run->objects.items[datum->object];
    if (object->variable || datum->variable)
        strbuf_puts(name, object->variable ?: datum->variable);
    else if (text_equal(object->kind, RUN_OBJECT_HEAP) && object->function)
        strbuf_printf(name, "the heap block from %s", object->name);
    else if (datum->type)
        strbuf_puts(name, run->types.items[datum->type].name);
    else
        return false;
    return true;
}

static void weighted_name(struct weighted_names *weighted_names, const struct run *run,
                          uint32_t datum, int64_t weight)
{
    AUTO(strbuf_deinit) struct strbuf name = { 0 };
    if (!data_name_datum(run, &run->data.items[datum], &name))
        return;
    bool is_new;
    uint32_t at = strset_add(&weighted_names->names, strbuf_text(&name), &is_new);
    if (is_new)
        vec_push(weighted_names,
                 (struct weighted_name){ .name = weighted_names->names.strings.items[at] });
    weighted_names->items[at].weight += weight;
}

static bool is_chosen(const struct code_choice *choice, uint32_t function, uint32_t loop,
                      uint64_t address)
{
    if (choice->loop)
        return loop == choice->loop;
    for (size_t i = 0; function == choice->function && i < choice->count; i++) {
        if (choice->addresses[i] == address)
            return true;
    }
    return false;
}

// An instruction that no sample was charged to is known only by what the compiler said of it.
static void gather(const struct run *run, const struct code_choice *choice,
                   struct weighted_names *weighted_names)
{
    run_foreach (total, &run->totals) {
        const struct run_context *context = &run->contexts.items[total->context];
        const struct run_frame *frame = run_stack_frame(run, context->stack);
        if (context->datum && is_chosen(choice, frame->function, frame->loop, frame->address))
            weighted_name(weighted_names, run, context->datum, total->samples);
    }
    if (weighted_names->count)
        return;
    run_foreach (access, &run->accesses) {
        uint32_t function = run->loops.items[access->loop].function;
        if (is_chosen(choice, function, access->loop, access->address))
            weighted_name(weighted_names, run, access->datum, 0);
    }
}

static int compare_weighted_names(const void *left, const void *right)
{
    const struct weighted_name *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: strcmp(a->name, b->name);
}

static size_t name_choice(const struct run *run, struct code_choice choice, struct strbuf *names)
{
    AUTO(weighted_names_deinit) struct weighted_names weighted_names = { 0 };
    gather(run, &choice, &weighted_names);
    vec_sort(&weighted_names, compare_weighted_names);
    size_t count = MIN(weighted_names.count, MOST_NAMES);
    while (count &&
           weighted_names.items[count - 1].weight < weighted_names.items[0].weight / LEAST_PART)
        count--;
    AUTO_VEC struct string_vec words = { 0 };
    for (size_t i = 0; i < count; i++)
        vec_push(&words, weighted_names.items[i].name);
    text_add_list(names, &words, MOST_NAMES);
    return count;
}

size_t data_name_instructions(const struct run *run, uint32_t function, const uint64_t *addresses,
                              size_t count, struct strbuf *names)
{
    return name_choice(run, (struct code_choice){ function, addresses, count, 0 }, names);
}

size_t data_name_loop(const struct run *run, uint32_t loop, struct strbuf *names)
{
    return name_choice(run, (struct code_choice){ .loop = loop }, names);
}
