// What the parts of the translator share while they translate one superblock. For them alone.
#pragma once

#include "simulate/translate/translator.h"

#define SUPERBLOCK_MAX_STEPS 64

#define NO_SPAN UINT64_MAX
#define ANYWHERE UINT64_MAX

#define SCRATCH X86_R10
#define CURSOR X86_R11
#define LOCAL(member) at_gs(GUEST_LOCAL(member))

struct request {
    uint64_t key;
    bool is_needed;   // a thread waits for it; otherwise it is a guess
    bool is_indirect; // likely to be reached by returns or indirect jumps
};

VEC_TYPE(request_vec, struct request);

// One instruction of a superblock.
struct step {
    struct x86_insn insn;
    struct usage usage;
    const uint8_t *bytes;
    bool are_flags_dead; // before it: they are replaced before anything could read them
    uint32_t id;         // in the inventory; 0 if it is not counted
};

struct superblock {
    struct code_piece piece;
    struct step steps[SUPERBLOCK_MAX_STEPS];
    unsigned count;
    uint64_t start;
    uint64_t end;
    bool enters_region; // then it has no steps
};

struct builder {
    struct translator *translator;
    struct code_cache *cache;
    struct emitter *code;
    struct request_vec *guesses;
    uint64_t version; // GUEST_INSIDE or 0
    bool is_counted;
    bool has_contexts; // it is counted, by the calls model

    bool scratch_holds_value; // the program's
    bool cursor_holds_value;  // never where the superblock is left
    bool is_cursor_parked;    // locals.cursor is up to date

    unsigned entries; // in the trace beyond the cursor
    uint64_t last_line;
    uint64_t stamped_span; // in which lines may bear the cursor's present value, or NO_SPAN
    uint32_t loop_entry;   // where the superblock's jumps to its own start go, or 0

    uint32_t block;
    uint32_t site_count_place; // in the block's call to the calls model
    unsigned done;             // of the block's instructions, before the current one
    unsigned entries_done;     // by those
};

static inline uint64_t step_end(const struct step *step)
{
    return step->insn.address + step->insn.info.length;
}

// superblock.c

// Decodes from the superblock's piece, which begins at the key's address.
enum translate_result superblock_decode(struct superblock *superblock,
                                        const struct code_cache *cache, uint64_t key);
void superblock_find_dead_flags(struct superblock *superblock, bool are_dead_at_exit);
// Translates and publishes the translator's superblock, and adds guesses at what follows it.
void superblock_translate(struct translator *translator, struct request request,
                          struct request_vec *guesses);

// entry.c

struct entry_places {
    uint32_t direct;
    uint32_t indirect;
};

struct entry_places build_entry(struct builder *builder, const struct superblock *superblock,
                                bool is_indirect);

// Makes a second way in, past the fetches of the first block. The flags must be dead there.
void build_loop_entry(struct builder *builder, uint64_t address);

// registers.c

// Puts the program's values in those of r10 and r11 that are in the set.
void build_restore(struct builder *builder, uint16_t gprs);
// Makes r11 the cursor.
void build_claim_cursor(struct builder *builder);
// Makes r11 the cursor, and moves it past the entries that have been written.
void build_advance(struct builder *builder);
// Says that the next instruction can fault for the program, which then stands at `address`.
void build_fault_point(struct builder *builder, uint64_t address, enum x86_gpr borrowed);
// Runs the instruction itself, which must not transfer control.
void build_copy(struct builder *builder, const struct step *step);
// Calls one of the helpers, with its argument in r10.
void build_helper_call(struct builder *builder, uint32_t entry);

// instrument.c

void build_block_start(struct builder *builder, uint32_t passed_branch, uint32_t extra_of,
                       bool are_flags_dead);
void build_block_end(struct builder *builder);
// The number to put in a tag. With the calls model, a block numbers its own sites from 0.
uint32_t build_site(struct builder *builder, uint32_t site);
void build_fixed_entry(struct builder *builder, uint64_t address, uint32_t tag);
void build_accesses(struct builder *builder, const struct step *step);
// With the target in rcx if the branch is indirect. A conditional one is entered as taken.
void build_branch_entry(struct builder *builder, const struct step *step);
void build_branch_not_taken(struct builder *builder, const struct step *step);
// Leaves in r10 the address that `memory` names, with fs added if the operand has it.
void build_address(struct builder *builder, const struct step *step,
                   const ZydisDecodedOperand *operand, struct memory_form memory);
// The tag of an access, less the block's tag base.
uint32_t build_access_tag(struct builder *builder, const struct step *step, unsigned access);
// An operand that is not RIP-relative. The index of a gather is left out.
struct memory_form memory_form_of(const struct x86_insn *insn, const ZydisDecodedOperand *operand);

// fetch.c

// The span of code that holds an address: as many lines as I1 has sets.
uint64_t span_of(const struct models_config *config, uint64_t address);

// Comes before anything that may fetch `address` next, which may be ANYWHERE.
void build_departure(struct builder *builder, uint64_t address);

// For all the steps of a block, at its start.
void build_fetches(struct builder *builder, const struct step *first, const struct step *end);

// Whether fetching any of this code again changes nothing, if no other was fetched meanwhile.
bool is_refetch_free(const struct builder *builder, uint64_t start, uint64_t end);

// lanes.c

// Counts and traces the active lanes. It ends the block.
void build_lanes(struct builder *builder, const struct step *step);

// flow.c

void build_jump(struct builder *builder, uint64_t target);
// For a step that branches, jumps, calls or returns, or makes a system call.
void build_transfer(struct builder *builder, const struct step *step);
void build_repetition(struct builder *builder, const struct step *step);
