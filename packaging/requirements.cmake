# Finds what payoff is built from, and refuses in words what it cannot be built with.
include(CheckCSourceCompiles)

check_c_source_compiles("
    #if !defined __x86_64__ || defined __ILP32__ || !defined __linux__
    #error
    #endif
    int main(void) { return 0; }" PAYOFF_TARGETS_X86_64_LINUX)
if(NOT PAYOFF_TARGETS_X86_64_LINUX)
    unset(PAYOFF_TARGETS_X86_64_LINUX CACHE)
    message(FATAL_ERROR "payoff works only on x86-64 Linux, because it decodes and generates x86 "
        "code. This compiler builds for something else. Build it on such a machine.")
endif()

if(NOT (CMAKE_C_COMPILER_ID STREQUAL "GNU" AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 11)
   AND NOT (CMAKE_C_COMPILER_ID MATCHES "Clang|IntelLLVM"
            AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 14))
    message(FATAL_ERROR "payoff needs GCC 11 or Clang 14, or later, and this is "
        "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. Name another with CC=..., "
        "in a new build folder. On RHEL 8, install gcc-toolset-12.")
endif()

# Sets `result` to whether a condition on the macros of these headers holds. It is asked anew each
# time, since the user may have installed something meanwhile.
function(headers_say result condition)
    list(TRANSFORM ARGN REPLACE ".+" "#include <\\0>\n")
    string(JOIN "" includes ${ARGN})
    unset(holds CACHE)
    set(CMAKE_REQUIRED_QUIET ON)
    check_c_source_compiles("${includes}_Static_assert(${condition}, \"\"); int main(void) {}" holds)
    set(${result} ${holds} PARENT_SCOPE)
    unset(holds CACHE)
endfunction()

headers_say(has_glibc "__GLIBC_PREREQ(2, 28)" features.h)
if(NOT has_glibc)
    message(FATAL_ERROR "payoff is built with glibc 2.28 or later. For another system, use the "
        "archive that scripts/package makes: see docs/installing.md.")
endif()
headers_say(is_recent "__GLIBC_PREREQ(2, 36) && PERF_FORMAT_LOST" features.h linux/perf_event.h)
if(NOT is_recent)
    set(SYSTEM_OPTIONS "SHELL:-include ${PROJECT_SOURCE_DIR}/src/base/old_system.h")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(PACKAGES REQUIRED IMPORTED_TARGET
    hwloc>=2.4 jansson>=2.11 libdeflate libdw>=0.171 libelf>=0.171 liblzma libzstd>=1.0 nettle
    sqlite3>=3.35 yaml-0.1 zlib>=1.2.9)

# These have no file for pkg-config.
function(require_library variable name remedy)
    find_library(${variable} ${name})
    if(NOT ${variable})
        message(FATAL_ERROR "payoff needs lib${name}. ${remedy}")
    endif()
endfunction()

set(zydis_remedy "Install libzydis-dev of Debian 12 or Ubuntu 24.04, or build Zydis 4 and name \
its prefix with -DCMAKE_PREFIX_PATH.")
require_library(IBERTY iberty "Install libiberty-dev, or binutils-devel on RHEL.")
require_library(PFM pfm "Install libpfm4-dev, or libpfm-devel on RHEL.")
require_library(ZYDIS Zydis ${zydis_remedy})

find_path(ZYDIS_HEADERS Zydis/Zydis.h)
if(ZYDIS_HEADERS)
    file(STRINGS ${ZYDIS_HEADERS}/Zydis/Zydis.h zydis_4 REGEX "define ZYDIS_VERSION .*0x0004")
endif()
if(NOT zydis_4)
    unset(ZYDIS CACHE)
    unset(ZYDIS_HEADERS CACHE)
    message(FATAL_ERROR "payoff needs version 4 of Zydis, with its headers. ${zydis_remedy}")
endif()
if(NOT ZYDIS_HEADERS IN_LIST CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
    list(APPEND SYSTEM_OPTIONS "SHELL:-isystem ${ZYDIS_HEADERS}")
endif()
