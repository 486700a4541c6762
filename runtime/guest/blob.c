// Puts the built helpers in payoff, which copies them to each code cache.
__asm__(".pushsection .rodata\n"
        ".globl guest_blob, guest_blob_end\n"
        "guest_blob: .incbin \"" GUEST_BLOB "\"\n"
        "guest_blob_end:\n"
        ".popsection");
