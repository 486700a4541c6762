// Puts the built library into payoff, which hands it to the program as a file in memory.
__asm__(".pushsection .rodata\n"
        ".globl preload_blob, preload_blob_end\n"
        "preload_blob:\n"
        ".incbin \"" PRELOAD_BLOB "\"\n"
        "preload_blob_end:\n"
        ".globl preload_mpi_blob, preload_mpi_blob_end\n"
        "preload_mpi_blob:\n"
        ".incbin \"" PRELOAD_MPI_BLOB "\"\n"
        "preload_mpi_blob_end:\n"
        ".popsection");
