/* The helpers as one piece, with their table of entries first. */
SECTIONS
{
    .text 0 : { *(.text.entries) *(.text .text.*) *(.rodata .rodata.*) }
    .data : { *(.data .data.* .bss .bss.* .got) }
    ASSERT(SIZEOF(.data) == 0, "the helpers may have no variables")
    /DISCARD/ : { *(*) }
}
