# The code that replays windows inside a trial, as replay.bin: no library, and good at any address.
add_library(replay OBJECT EXCLUDE_FROM_ALL driver.c)
target_include_directories(replay PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(replay PRIVATE -O2 -Wconversion -fPIE -ffreestanding -mgeneral-regs-only
    -mno-red-zone -fomit-frame-pointer -fvisibility=hidden -fno-stack-protector
    -fcf-protection=none)

set(SCRIPT ${PROJECT_SOURCE_DIR}/runtime/guest/guest.ld)
add_custom_command(OUTPUT replay.bin DEPENDS replay $<TARGET_OBJECTS:replay> ${SCRIPT}
    COMMAND ${CMAKE_LINKER} -e 0 -T ${SCRIPT} -o replay.elf $<TARGET_OBJECTS:replay>
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text replay.elf replay.bin)

add_library(replay_blob STATIC EXCLUDE_FROM_ALL blob.c replay.bin)
set_source_files_properties(blob.c PROPERTIES
    COMPILE_DEFINITIONS REPLAY_BLOB="${CMAKE_CURRENT_BINARY_DIR}/replay.bin"
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/replay.bin)
