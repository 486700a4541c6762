cmake_minimum_required(VERSION 3.20)
project(payoff VERSION 0.1.0 LANGUAGES C)

option(PAYOFF_WERROR "Treat warnings as errors" OFF)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-g -Wall -Wextra -Wshadow $<$<BOOL:${PAYOFF_WERROR}>:-Werror>)

include(packaging/requirements.cmake)

add_subdirectory(runtime/doctor)
add_subdirectory(runtime/guest)
add_subdirectory(runtime/markers)
add_subdirectory(runtime/models)
add_subdirectory(runtime/preload)
add_subdirectory(runtime/replay)
add_subdirectory(web)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/cli/main\\.c$")

# The names of the system calls, as initialisers for an array.
execute_process(COMMAND ${CMAKE_C_COMPILER} -E -dM -include asm/unistd_64.h -x c /dev/null
    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "__NR_[a-z0-9_]+ [0-9]+" syscalls "${macros}")
list(TRANSFORM syscalls REPLACE "__NR_(.+) (.+)" "[\\2] = \"\\1\",\n")
string(JOIN "" syscalls ${syscalls})
file(CONFIGURE OUTPUT syscall_names.inc CONTENT "${syscalls}")

# Rebuilds a source when a file that it names in EMBED_FILE changes; the compiler cannot tell.
function(track_embedded_files)
    foreach(source ${SOURCES})
        file(STRINGS ${source} lines REGEX "^EMBED_FILE")
        string(REGEX MATCHALL "\"[^\"]+\"" paths "${lines}")
        list(TRANSFORM paths REPLACE "\"(.+)\"" "${PROJECT_SOURCE_DIR}/\\1")
        set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${paths}")
    endforeach()
endfunction()

# All of payoff but main(), as a library built with the given flags.
function(add_core_library name)
    add_library(${name} STATIC EXCLUDE_FROM_ALL ${SOURCES})
    track_embedded_files()
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
    target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR})
    target_compile_definitions(${name} PUBLIC PAYOFF_VERSION="${PROJECT_VERSION}")
    target_compile_options(${name} PUBLIC ${ARGN} PRIVATE -Wconversion -Wmissing-prototypes)
    target_compile_options(${name} PUBLIC ${SYSTEM_OPTIONS})
    target_link_options(${name} PUBLIC ${ARGN})
    target_link_libraries(${name} PUBLIC guest_blob models models_blob preload_blob page_assets)
    target_link_libraries(${name} PUBLIC replay_blob workload_blob)
    target_link_libraries(${name} PUBLIC PkgConfig::PACKAGES ${IBERTY} ${PFM} ${ZYDIS})
    target_link_libraries(${name} PUBLIC Threads::Threads m rt ${CMAKE_DL_LIBS})
endfunction()

add_core_library(core -O2)
add_executable(payoff src/cli/main.c)
target_compile_options(payoff PRIVATE -Wconversion)
target_link_libraries(payoff core)

add_subdirectory(packaging)
add_subdirectory(tests/unit EXCLUDE_FROM_ALL)
