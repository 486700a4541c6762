# The program that `payoff doctor` profiles. It needs no library, so it runs wherever payoff does.
add_executable(doctor-workload EXCLUDE_FROM_ALL workload.c)
target_include_directories(doctor-workload PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(doctor-workload PRIVATE
    -O1 -g0 -Wconversion -ffreestanding -fno-pie -fno-stack-protector -fasynchronous-unwind-tables)
target_link_options(doctor-workload PRIVATE
    -nostdlib -static -Wl,--build-id=none,--eh-frame-hdr,-z,noexecstack)

set(WORKLOAD_FILE ${CMAKE_CURRENT_BINARY_DIR}/doctor-workload)
add_library(workload_blob STATIC EXCLUDE_FROM_ALL embed.c)
add_dependencies(workload_blob doctor-workload)
set_source_files_properties(embed.c PROPERTIES
    COMPILE_DEFINITIONS "WORKLOAD_BLOB=\"${WORKLOAD_FILE}\"" OBJECT_DEPENDS ${WORKLOAD_FILE})
