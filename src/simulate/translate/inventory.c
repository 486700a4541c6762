#include "simulate/translate/inventory.h"

#include "runtime/guest/state.h"

#define IDS_PER_TRANSLATION 1024

void inventory_init(struct inventory *inventory)
{
    *inventory = (struct inventory){ 0 };
    vec_resize(&inventory->instructions, 1);
    vec_resize(&inventory->sites, 1);
    vec_resize(&inventory->blocks, 1);
}

void inventory_deinit(struct inventory *inventory)
{
    vec_deinit(&inventory->instructions);
    vec_deinit(&inventory->sites);
    vec_deinit(&inventory->blocks);
    vec_deinit(&inventory->members);
    vec_deinit(&inventory->block_sites);
    id_map_deinit(&inventory->lines);
    address_map_deinit(&inventory->by_address);
}

bool inventory_has_room(const struct inventory *inventory)
{
    return inventory->blocks.count + IDS_PER_TRANSLATION < GUEST_MAX_BLOCKS &&
           inventory->lines.count + IDS_PER_TRANSLATION < GUEST_MAX_LINES &&
           inventory->sites.count + IDS_PER_TRANSLATION < GUEST_FIRST_CONTEXT_SITE &&
           inventory->block_sites.count + IDS_PER_TRANSLATION < GUEST_CONTEXT_SITE_LIMIT;
}

static uint32_t add_site(struct inventory *inventory, uint32_t instruction, enum site_role role)
{
    vec_push(&inventory->sites, (struct sim_site){ instruction, role });
    return (uint32_t)inventory->sites.count - 1;
}

static void add_accesses(struct inventory *inventory, uint32_t id, const struct usage *usage)
{
    struct sim_instruction *instruction = &inventory->instructions.items[id];
    for (unsigned i = 0; i < usage->access_count; i++) {
        const struct access *access = &usage->accesses[i];
        add_site(inventory, id, access->is_read ? SITE_READ : SITE_WRITE);
        if (access->is_read) {
            instruction->reads++;
            instruction->bytes_loaded += access->bytes;
        } else {
            instruction->writes++;
        }
        if (access->is_written)
            instruction->bytes_stored += access->bytes;
    }
}

static uint8_t extra_work_of(const struct usage *usage)
{
    return (usage->is_repeated || usage->lanes.govern_access ? EXTRA_ACCESSES : 0) |
           (usage->lanes.govern_flops ? EXTRA_FLOPS : 0);
}

uint32_t inventory_instruction(struct inventory *inventory, const struct x86_insn *insn,
                               const uint8_t *bytes, const struct usage *usage,
                               const struct code_origin *origin, uint64_t address)
{
    uint32_t hash = hash_bytes(bytes, insn->info.length);
    uint32_t *id = address_map_at(&inventory->by_address, insn->address);
    const struct sim_instruction *known = &inventory->instructions.items[*id];
    if (*id && known->hash == hash && known->origin == origin && known->address == address)
        return *id;

    *id = (uint32_t)inventory->instructions.count;
    struct sim_instruction fresh = {
        .origin = origin,
        .address = address,
        .hash = hash,
        .first_site = (uint32_t)inventory->sites.count,
        .extra_work = extra_work_of(usage),
        .is_conditional = insn->flow == X86_FLOW_BRANCH,
        .is_indirect = insn->flow == X86_FLOW_INDIRECT_JUMP || insn->flow == X86_FLOW_INDIRECT_CALL,
        .arithmetic = usage->arithmetic,
    };
    vec_push(&inventory->instructions, fresh);
    add_accesses(inventory, *id, usage);
    if (fresh.is_conditional || fresh.is_indirect)
        add_site(inventory, *id, fresh.is_conditional ? SITE_CONDITIONAL : SITE_INDIRECT);
    return *id;
}

uint32_t inventory_fetch_site(struct inventory *inventory, uint32_t instruction)
{
    uint32_t *site = &inventory->instructions.items[instruction].fetch_site;
    if (!*site)
        *site = add_site(inventory, instruction, SITE_FETCH);
    return *site;
}

uint32_t inventory_line(struct inventory *inventory, uint64_t line)
{
    return id_map_position(&inventory->lines, line) + 1;
}

uint32_t inventory_add_block(struct inventory *inventory, uint32_t passed_branch, uint32_t extra_of)
{
    struct sim_block block = {
        .first_member = (uint32_t)inventory->members.count,
        .first_site = (uint32_t)inventory->block_sites.count,
        .passed_branch = passed_branch,
        .extra_of = extra_of,
    };
    vec_push(&inventory->blocks, block);
    return (uint32_t)inventory->blocks.count - 1;
}

const uint32_t *inventory_members(const struct inventory *inventory, uint32_t block, size_t *count)
{
    const struct sim_block *blocks = inventory->blocks.items;
    bool is_last = block + 1 == inventory->blocks.count;
    *count = (is_last ? inventory->members.count : blocks[block + 1].first_member) -
             blocks[block].first_member;
    return inventory->members.items + blocks[block].first_member;
}
