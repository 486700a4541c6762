# The helpers that translated code calls, as guest.bin: no library, and good at any address.
add_library(guest OBJECT EXCLUDE_FROM_ALL helpers.c)
target_include_directories(guest PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(guest PRIVATE -O2 -Wconversion -fPIE -ffreestanding -mgeneral-regs-only
    -fvisibility=hidden -fno-stack-protector -fcf-protection=none)
set_source_files_properties(helpers.c PROPERTIES
    OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/entries.s)

add_custom_command(OUTPUT guest.bin DEPENDS guest $<TARGET_OBJECTS:guest> guest.ld
    COMMAND ${CMAKE_LINKER} -e 0 -T ${CMAKE_CURRENT_SOURCE_DIR}/guest.ld -o guest.elf
        $<TARGET_OBJECTS:guest>
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text guest.elf guest.bin)

add_library(guest_blob STATIC EXCLUDE_FROM_ALL blob.c guest.bin)
set_source_files_properties(blob.c PROPERTIES
    COMPILE_DEFINITIONS GUEST_BLOB="${CMAKE_CURRENT_BINARY_DIR}/guest.bin"
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/guest.bin)
