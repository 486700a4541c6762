#include "record/data/locate.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "target/tracee.h"

static bool is_record(const struct data_type *type)
{
    return type && type_element(type)->kind == TYPE_RECORD;
}

static bool has_place(struct catalog_spot spot)
{
    return spot.type && spot.slack % spot.type->size == 0;
}

// What the code says, completed by the sampled registers.
static struct catalog_spot typed_spot(const struct touch *touch)
{
    const struct typed_access *typed = &touch->access->typed;
    struct catalog_spot spot = { 0, typed->target.type, typed->target.offset,
                                 .slack = typed->target.slack };
    if (spot.type && !has_place(spot) && typed->anchor != X86_GPR_COUNT &&
        touch->sample->has_regs && !touch->sample->access.address) {
        spot.offset = (int64_t)(touch->address - touch->sample->regs.gpr[typed->anchor]) +
                      typed->anchor_offset;
        spot.slack = 0;
    }
    return spot;
}

// A variable's own type holds, unless the code uses its bytes as structures, as in a pool.
static struct catalog_spot merge(struct catalog_spot variable, struct catalog_spot typed)
{
    if (variable.type && (is_record(variable.type) || !is_record(typed.type)))
        return variable;
    typed.object = variable.object;
    return typed;
}

static struct catalog_spot find_global(struct search *search, const struct process_memory *memory,
                                       const struct touch *touch)
{
    const struct loaded_file *file = process_memory_file(memory, touch->address);
    if (!file)
        return (struct catalog_spot){ 0 };
    uint64_t code = file->origin == touch->code.origin ? touch->code.address : 0;
    return catalog_global_at(search->catalog, file->origin, touch->address - file->bias, code);
}

// Code that knows a block's type teaches it to code that does not, such as memcpy.
static struct catalog_spot in_block(struct search *search, const struct heap_block *block,
                                    uint64_t address, struct catalog_spot spot)
{
    const struct data_type **known = site_type_map_get(&search->site_types, block->calls, NULL);
    int64_t offset = (int64_t)(address - block->range.start);
    spot.object = block->site;
    if (has_place(spot) && (is_record(spot.type) || !is_record(*known))) {
        if ((offset - spot.offset) % (int64_t)spot.type->size == 0)
            *known = spot.type;
        return spot;
    }
    const struct data_type *type = is_record(spot.type) ? spot.type : *known;
    if (!type || (block->range.end - block->range.start) % type->size)
        return spot;
    return (struct catalog_spot){ block->site, type, .offset = offset };
}

// A frame ends where its caller's begins, unless a signal came between them.
static struct catalog_spot find_in_frames(struct search *search, const struct raw_frame *frames,
                                          size_t depth, uint64_t address)
{
    if (!depth || address >= frames[depth - 1].sp)
        return (struct catalog_spot){ 0 };
    for (size_t i = 0; i + 1 < depth; i++) {
        const struct raw_frame *frame = &frames[i];
        struct address_range bounds = { frame->sp, frames[i + 1].sp };
        if (bounds.start && frames[i + 1].is_return && address < bounds.end &&
            address + (frame->is_return ? 0 : RED_ZONE_SIZE) >= bounds.start &&
            frame->origin->image)
            return catalog_local_at(search->catalog, frame->origin,
                                    frame->address - frame->is_return, bounds, address);
    }
    return (struct catalog_spot){ 0 };
}

static struct catalog_spot find_local(struct search *search, const struct process_memory *memory,
                                      const struct touch *touch)
{
    const struct raw_sample *sample = touch->sample;
    struct catalog_spot spot =
        find_in_frames(search, sample->frames, sample->depth, touch->address);
    for (size_t i = 0; !spot.object && i < memory->stacks.count; i++) {
        const struct thread_stack_map_entry *other = &memory->stacks.items[i];
        if (other->key != sample->tid)
            spot = find_in_frames(search, other->value.items, other->value.count, touch->address);
    }
    return spot;
}

static uint32_t mapping_object(struct search *search, const struct mapping *mapping)
{
    if (text_equal(mapping->path, "[heap]"))
        return catalog_plain_object(search->catalog, RUN_OBJECT_HEAP, "[heap]");
    if (text_equal(mapping->path, "[stack]"))
        return catalog_plain_object(search->catalog, RUN_OBJECT_STACK, "[stack]");
    AUTO_FREE char *name = mapping->path[0]
                               ? xstrdup(path_base(mapping->path))
                               : xasprintf("[anonymous 0x%" PRIx64 "]", mapping->start);
    return catalog_plain_object(search->catalog, RUN_OBJECT_MAPPING, name);
}

static struct catalog_spot find_roughly(struct search *search, struct process_memory *memory,
                                        uint64_t address, struct catalog_spot spot)
{
    const struct loaded_file *file = process_memory_file(memory, address);
    if (file) {
        spot.object = catalog_plain_object(search->catalog, RUN_OBJECT_MAPPING,
                                           path_base(file->origin->path));
        return spot;
    }
    const struct mapping *mapping =
        search->is_live ? process_memory_mapping(memory, address) : NULL;
    if (!mapping || !mapping->inode)
        spot.object =
            heap_guess_site(&memory->heap, address, is_record(spot.type) ? spot.type : NULL);
    spot.is_estimate = spot.object;
    if (!spot.object && mapping)
        spot.object = mapping_object(search, mapping);
    return spot;
}

struct catalog_spot locate_touch(struct search *search, struct process_memory *memory,
                                 const struct touch *touch)
{
    struct catalog_spot typed = typed_spot(touch);
    struct catalog_spot variable = find_global(search, memory, touch);
    if (variable.object)
        return merge(variable, typed);
    const struct heap_block *block = heap_find(&memory->heap, touch->address);
    if (block)
        return in_block(search, block, touch->address, typed);
    variable = find_local(search, memory, touch);
    if (variable.object)
        return merge(variable, typed);
    const struct global *global = touch->access->typed.target.global;
    if (global && global->is_thread_local)
        return catalog_static_spot(search->catalog, touch->access);
    return find_roughly(search, memory, touch->address, typed);
}
