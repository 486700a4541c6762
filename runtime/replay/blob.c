// Puts the built driver in payoff, which copies it to each trial.
__asm__(".pushsection .rodata\n"
        ".globl replay_blob, replay_blob_end\n"
        "replay_blob: .incbin \"" REPLAY_BLOB "\"\n"
        "replay_blob_end:\n"
        ".popsection");
