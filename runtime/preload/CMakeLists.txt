# The library that payoff preloads into the program. Every C file here is part of it. It needs only
# the C library, of any release (see any_glibc.h), and starts before any other does.
file(GLOB PRELOAD_SOURCES CONFIGURE_DEPENDS *.c ../confinement/*.c)
set_source_files_properties(../confinement/confinement.c PROPERTIES
    COMPILE_OPTIONS "-include;runtime/preload/any_glibc.h")
function(add_preload_library name)
    add_library(${name} SHARED EXCLUDE_FROM_ALL ${PRELOAD_SOURCES} ${ARGN})
    set_target_properties(${name} PROPERTIES OUTPUT_NAME payoff-${name})
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_options(${name} PRIVATE -O2 -g0 -Wconversion -fvisibility=hidden -fno-plt
        -ftls-model=initial-exec -fcf-protection=none -fno-builtin -U_FORTIFY_SOURCE)
    target_link_options(${name} PRIVATE -nodefaultlibs
        -Wl,-z,initfirst,-z,now,-z,noexecstack,--wrap=_dl_find_object,--exclude-libs,ALL
        -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
    target_link_libraries(${name} PRIVATE gcc gcc_eh c_nonshared)
endfunction()

# Only the ranks of a job get the second, so that no other program can find MPI's names.
add_preload_library(preload)
add_preload_library(preload-mpi mpi/messages.c)

set(PRELOAD_FILE ${CMAKE_CURRENT_BINARY_DIR}/libpayoff-preload.so)
set(PRELOAD_MPI_FILE ${CMAKE_CURRENT_BINARY_DIR}/libpayoff-preload-mpi.so)
add_library(preload_blob STATIC EXCLUDE_FROM_ALL embed/library.c compatibility.c)
target_include_directories(preload_blob PRIVATE ${PROJECT_SOURCE_DIR})
add_dependencies(preload_blob preload preload-mpi)
set_source_files_properties(embed/library.c PROPERTIES
    COMPILE_DEFINITIONS "PRELOAD_BLOB=\"${PRELOAD_FILE}\";PRELOAD_MPI_BLOB=\"${PRELOAD_MPI_FILE}\""
    OBJECT_DEPENDS "${PRELOAD_FILE};${PRELOAD_MPI_FILE}")
