/* The helpers as one piece, with their table of entries first. */
SECTIONS
{
    .text 0 : { *(.text.entries) *(.text .text.*) *(.rodata .rodata.*) }
    .data : { *(.data .data.* .bss .bss.* .got) }
    ASSERT(SIZEOF(.data) == 0, "the helpers may have no variables")
    /* lld refuses to discard these. */
    .symtab 0 : { *(.symtab) }
    .strtab 0 : { *(.strtab) }
    .shstrtab 0 : { *(.shstrtab) }
    /DISCARD/ : { *(*) }
}
