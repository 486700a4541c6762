#include "measure/variants/slice.h"

struct slice slice_of_nothing(const struct subject *subject)
{
    return (struct slice){
        .subject = subject,
        .needs = new_array(uint8_t, subject->insns.count),
        .wanted = new_array(x86_reg_set, subject->insns.count),
    };
}

struct slice slice_of_control(const struct subject *subject)
{
    struct slice slice = slice_of_nothing(subject);
    vec_foreach (insn, &subject->insns) {
        if (insn->insn.flow != X86_FLOW_NEXT || insn->is_pinned || insn->leaves)
            slice_add(&slice, subject_index(subject, insn), NEED_ALL);
    }
    return slice;
}

void slice_deinit(struct slice *slice)
{
    free(take(&slice->needs));
    free(take(&slice->wanted));
}

void slice_add(struct slice *slice, uint32_t index, enum need need)
{
    slice->needs[index] = (uint8_t)MAX(slice->needs[index], need);
}

static int64_t offset_of(const struct subject_insn *insn)
{
    uint64_t address;
    if (x86_fixed_address(&insn->insn, insn->memory, &address))
        return (int64_t)address;
    return insn->memory->mem.disp.value;
}

bool slice_store_feeds(const struct subject *subject, const struct subject_insn *store,
                       const struct subject_insn *load)
{
    if (!store->memory || !load->memory || !store->traits.store_bytes || !load->traits.load_bytes ||
        store->stays != load->stays)
        return false;
    bool is_spelt_alike = store->memory->mem.base == load->memory->mem.base;
    if (!store->stays)
        return is_spelt_alike;

    // Unoptimised code reloads one pointer into whichever register is free.
    bool are_reloaded =
        (store->address_inputs & subject->written) && (load->address_inputs & subject->written);
    int64_t distance = offset_of(load) - offset_of(store);
    return (is_spelt_alike || are_reloaded) && distance < store->traits.store_bytes &&
           -distance < load->traits.load_bytes;
}

static x86_reg_set wanted_at(const struct slice *slice, uint32_t index)
{
    return index == X86_NONE ? 0 : slice->wanted[index];
}

static bool pass_over_registers(struct slice *slice)
{
    bool has_grown = false;
    for (uint32_t i = (uint32_t)slice->subject->insns.count; i--;) {
        const struct subject_insn *insn = &slice->subject->insns.items[i];
        x86_reg_set wanted = wanted_at(slice, insn->next) | wanted_at(slice, insn->taken);
        if (wanted & insn->outputs)
            slice->needs[i] = NEED_ALL;
        wanted &= ~insn->outputs;
        if (slice->needs[i] != NEED_NONE)
            wanted |= slice->needs[i] == NEED_ALL ? insn->inputs : insn->address_inputs;
        has_grown |= wanted != slice->wanted[i];
        slice->wanted[i] = wanted;
    }
    return has_grown;
}

static bool is_read_by_slice(const struct slice *slice, const struct subject_insn *store)
{
    vec_foreach (load, &slice->subject->insns) {
        if (slice->needs[subject_index(slice->subject, load)] == NEED_ALL &&
            slice_store_feeds(slice->subject, store, load))
            return true;
    }
    return false;
}

static bool pass_over_memory(struct slice *slice)
{
    bool has_grown = false;
    vec_foreach (store, &slice->subject->insns) {
        uint8_t *need = &slice->needs[subject_index(slice->subject, store)];
        if (store->traits.store_bytes && *need != NEED_ALL && is_read_by_slice(slice, store)) {
            *need = NEED_ALL;
            has_grown = true;
        }
    }
    return has_grown;
}

void slice_close(struct slice *slice)
{
    while (pass_over_registers(slice) || pass_over_memory(slice))
        continue;
}
