/* The models as one read-only run of bytes that begins with its entry point. */
ENTRY(drain_entry)
SECTIONS
{
    .text 0 : { *(.text.entry) *(.text .text.*) *(.rodata .rodata.*) }
    .data : { *(.data .data.* .bss .bss.* .got) }
    /DISCARD/ : { *(.note.* .comment .eh_frame) }
}
ASSERT(SIZEOF(.data) == 0, "the models may have no variables, and no tables of pointers")
