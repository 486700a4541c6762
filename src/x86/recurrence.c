// Looks for a chain of values that leads from an instruction, round the loop, back to it.
#include "base/map.h"
#include "x86/dataflow.h"
#include "x86/loop_body.h"
#include "x86/traits.h"

// An instruction that feeds the one asked about, in the same iteration or an earlier one.
struct feeder {
    uint32_t index;
    uint32_t is_earlier;
};

MAP_TYPE(feeder_map, struct feeder, const struct body_insn *);

// Returns whether the value may be older than the iteration.
static bool add_feeders(const struct loop_body *body, const struct place *place, struct point point,
                        bool is_earlier, struct feeder_map *feeders)
{
    AUTO_VEC struct sources sources = find_sources(body, place, point);
    vec_foreach (writer, &sources.writers)
        *feeder_map_get(feeders, (struct feeder){ (*writer)->index, is_earlier }, NULL) = *writer;
    return sources.reaches_header;
}

static void add_feeders_of_inputs(const struct loop_body *body, const struct body_insn *reader,
                                  bool is_earlier, struct feeder_map *feeders)
{
    if (!reader->is_valid || x86_flow_is_call(reader->insn.flow))
        return;
    x86_foreach_operand (operand, &reader->insn) {
        struct place place;
        if (!place_of(body, reader, operand, &place) ||
            !x86_is_data_input(&reader->insn, operand) ||
            !add_feeders(body, &place, point_before(body, reader), is_earlier, feeders))
            continue;
        vec_foreach (latch, &body->loop->latches)
            add_feeders(body, &place, point_after_block(body, *latch), true, feeders);
    }
}

bool x86_is_carried(const struct x86_dataflow *flow, uint32_t insn)
{
    const struct body_insn *start = loop_body_find(&flow->body, insn);
    if (!start || !x86_traits_of(&start->insn).is_float)
        return false;

    AUTO(feeder_map_deinit) struct feeder_map feeders = { 0 };
    add_feeders_of_inputs(&flow->body, start, false, &feeders);
    for (size_t i = 0; i < feeders.count; i++) {
        struct feeder_map_entry feeder = feeders.items[i];
        if (feeder.value == start && feeder.key.is_earlier)
            return true;
        add_feeders_of_inputs(&flow->body, feeder.value, feeder.key.is_earlier, &feeders);
    }
    return false;
}
