// Puts models.bin into payoff.
__asm__(".pushsection .rodata\n"
        ".globl models_blob, models_blob_end\n"
        "models_blob:\n"
        ".incbin \"" MODELS_BLOB "\"\n"
        "models_blob_end:\n"
        ".popsection");
