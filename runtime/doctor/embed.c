// Puts the built program into payoff, which runs it from a file in memory.
__asm__(".pushsection .rodata\n"
        ".globl workload_blob, workload_blob_end\n"
        "workload_blob:\n"
        ".incbin \"" WORKLOAD_BLOB "\"\n"
        "workload_blob_end:\n"
        ".popsection");
