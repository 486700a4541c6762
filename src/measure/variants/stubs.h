// The code that a thread runs as it enters and leaves a copy of a loop. It uses no stack. The flags
// are dead at the header, so an entry may change them; nothing else here does.
#pragma once

#include "measure/variants/copy.h"
#include "x86/assembly.h"

struct stubs {
    struct assembly *code;
    const struct plan *plan;
    enum copy_kind kind;
    unsigned tally;
    ZydisRegister counter; // none if iterations are counted in the workspace
    bool counts;           // `counter` is not the loop's own
};

enum exit_kind {
    EXIT_END,
    EXIT_CALL,
    EXIT_SWITCH, // to another copy, amid an instance
};

struct stubs stubs_for(struct assembly *code, const struct plan *plan, enum copy_kind kind,
                       unsigned tally);

void stub_entry(const struct stubs *stubs);
void stub_iteration(const struct stubs *stubs);
void stub_access(const struct stubs *stubs, const struct subject_insn *insn);
void stub_branch(const struct stubs *stubs, const struct subject_insn *insn, bool has_fallen);
void stub_exit(const struct stubs *stubs, enum exit_kind kind);
