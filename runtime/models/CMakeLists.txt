# The hardware models. They are linked into payoff, and also into models.bin, which has no library
# and runs at any address inside the simulated program.
file(GLOB MODEL_SOURCES CONFIGURE_DEPENDS *.c)
set(VECTOR_SOURCES ${MODEL_SOURCES})
list(FILTER VECTOR_SOURCES INCLUDE REGEX "/avx[0-9]+\\.c$")
list(FILTER MODEL_SOURCES EXCLUDE REGEX "/avx[0-9]+\\.c$")
set_source_files_properties(${MODEL_SOURCES} PROPERTIES COMPILE_OPTIONS -mgeneral-regs-only)
set_source_files_properties(avx2.c PROPERTIES COMPILE_OPTIONS "-mavx2;-mbmi;-mbmi2")
set_source_files_properties(avx512.c PROPERTIES COMPILE_OPTIONS "-mavx512f;-mavx512vl;-mbmi;-mbmi2")

add_library(models STATIC EXCLUDE_FROM_ALL ${MODEL_SOURCES} ${VECTOR_SOURCES})
target_include_directories(models PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(models PRIVATE -O2 -Wconversion -Wmissing-prototypes -fPIE -ffreestanding
    -fvisibility=hidden -fno-stack-protector -fcf-protection=none)

add_custom_command(OUTPUT models.bin DEPENDS models blob.ld
    COMMAND ${CMAKE_LINKER} -T ${CMAKE_CURRENT_SOURCE_DIR}/blob.ld -o models.elf
        --whole-archive $<TARGET_FILE:models>
    COMMAND ${CMAKE_OBJCOPY} -O binary -j .text models.elf models.bin)

add_library(models_blob STATIC EXCLUDE_FROM_ALL embed/code.c models.bin)
set_source_files_properties(embed/code.c PROPERTIES
    COMPILE_DEFINITIONS MODELS_BLOB="${CMAKE_CURRENT_BINARY_DIR}/models.bin"
    OBJECT_DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/models.bin)
