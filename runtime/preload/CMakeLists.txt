# The library that payoff preloads into the program. Every C file here is part of it. It needs only
# the C library, and starts before any other does.
file(GLOB PRELOAD_SOURCES CONFIGURE_DEPENDS *.c)
add_library(preload SHARED EXCLUDE_FROM_ALL ${PRELOAD_SOURCES})
set_target_properties(preload PROPERTIES OUTPUT_NAME payoff-preload)
target_include_directories(preload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(preload PRIVATE -O2 -g0 -Wconversion -fvisibility=hidden -fno-plt
    -ftls-model=initial-exec -fcf-protection=none -fno-builtin)
target_link_options(preload PRIVATE -static-libgcc -Wl,-z,initfirst,-z,now,-z,defs,-z,noexecstack)

set(PRELOAD_FILE ${CMAKE_CURRENT_BINARY_DIR}/libpayoff-preload.so)
add_library(preload_blob STATIC EXCLUDE_FROM_ALL embed/library.c)
add_dependencies(preload_blob preload)
set_source_files_properties(embed/library.c PROPERTIES
    COMPILE_DEFINITIONS PRELOAD_BLOB="${PRELOAD_FILE}" OBJECT_DEPENDS ${PRELOAD_FILE})
