# Each test_NAME.c becomes build/tests/unit/test_NAME, built with ASan and UBSan.
# The other sources here are helpers, linked into every test.
pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
    return()
endif()

add_core_library(core_sanitized -Og -fsanitize=address,undefined -fno-sanitize-recover=all)
target_compile_options(core_sanitized PRIVATE -g1) # lines are all that a report needs
# clang-tidy checks a file once for each command that builds it.
set_target_properties(core_sanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

file(GLOB TESTS CONFIGURE_DEPENDS test_*.c)
file(GLOB HELPERS CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM HELPERS ${TESTS})
add_library(unit_helpers STATIC ${HELPERS})
target_link_libraries(unit_helpers core_sanitized PkgConfig::CMOCKA)
target_compile_definitions(unit_helpers PRIVATE PAYOFF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Emulated vectors are passed by value, which GCC would remark on.
set_source_files_properties(test_models_avx512.c PROPERTIES COMPILE_OPTIONS "-O2;-Wno-psabi")

# The whole program, for the end-to-end tests under --sanitize.
add_executable(payoff_sanitized ${PROJECT_SOURCE_DIR}/src/cli/main.c sanitized/options.c)
target_link_libraries(payoff_sanitized core_sanitized)
set_target_properties(payoff_sanitized PROPERTIES OUTPUT_NAME payoff)

add_custom_target(unit-tests)
add_dependencies(unit-tests payoff_sanitized)
foreach(source ${TESTS})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    if(name STREQUAL test_trial) # ASan's shadow memory is too sparse to take a snapshot of
        target_sources(${name} PRIVATE unit.c)
        target_link_libraries(${name} core PkgConfig::CMOCKA)
    else()
        target_link_libraries(${name} unit_helpers)
    endif()
    add_dependencies(unit-tests ${name})
endforeach()
