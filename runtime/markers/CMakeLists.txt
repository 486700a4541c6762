# The marker library, with its headers, Fortran modules and package files. It is static, so that a
# marked program runs anywhere. The build tree has include/ and lib/ as an installation does.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(HEADERS ${PROJECT_BINARY_DIR}/include)
set(LIBRARIES ${PROJECT_BINARY_DIR}/lib)

add_library(markers STATIC counters.c likwid.c link.c regions.c sheet.c
    ../confinement/confinement.c)
add_library(payoff::markers ALIAS markers)
set_target_properties(markers PROPERTIES
    OUTPUT_NAME payoff ARCHIVE_OUTPUT_DIRECTORY ${LIBRARIES} POSITION_INDEPENDENT_CODE ON)
# The linker of RHEL 8 complains of DWARF 5.
target_compile_options(markers PRIVATE
    -O2 -gdwarf-4 -Wconversion -Wmissing-prototypes -fno-semantic-interposition)
target_include_directories(markers PRIVATE ${PROJECT_SOURCE_DIR} PUBLIC
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(markers PUBLIC pthread)

add_library(likwid INTERFACE)
target_compile_definitions(likwid INTERFACE LIKWID_PERFMON)
target_include_directories(likwid INTERFACE
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/payoff/likwid>)
target_link_libraries(likwid INTERFACE markers)

# For builds that say -llikwid.
add_custom_command(TARGET markers POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_FILE:markers> ${LIBRARIES}/payoff/likwid/liblikwid.a)

# Before glibc 2.34 the library needs libpthread. A linker takes these scripts before the archives.
foreach(library libpayoff payoff/likwid/liblikwid)
    get_filename_component(name ${library} NAME)
    file(CONFIGURE OUTPUT ${LIBRARIES}/${library}.so
        CONTENT "/* GNU ld script */\nINPUT(${name}.a -lpthread)\n")
endforeach()

file(GLOB_RECURSE PUBLIC_FILES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/include include/*)
foreach(name ${PUBLIC_FILES})
    configure_file(include/${name} ${HEADERS}/${name} COPYONLY)
endforeach()

# Other compilers make their own modules from the installed sources.
find_program(GFORTRAN gfortran)
if(GFORTRAN)
    add_custom_target(fortran_modules ALL
        DEPENDS ${HEADERS}/payoff.mod ${HEADERS}/payoff/likwid/likwid.mod)
    foreach(module payoff payoff/likwid/likwid)
        get_filename_component(folder ${HEADERS}/${module} DIRECTORY)
        add_custom_command(OUTPUT ${HEADERS}/${module}.mod DEPENDS ${HEADERS}/${module}.f90
            COMMAND ${GFORTRAN} -fsyntax-only -J ${folder} ${HEADERS}/${module}.f90)
    endforeach()
endif()

file(RELATIVE_PATH INCLUDE_FROM_LIB ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(package/payoff.pc.in payoff.pc @ONLY)
configure_file(package/payoff-likwid.pc.in payoff-likwid.pc @ONLY)
write_basic_package_version_file(payoff-config-version.cmake COMPATIBILITY AnyNewerVersion)

set(PACKAGE_FOLDER ${CMAKE_INSTALL_LIBDIR}/cmake/payoff)
install(TARGETS markers likwid EXPORT payoff)
install(EXPORT payoff NAMESPACE payoff:: FILE payoff-config.cmake DESTINATION ${PACKAGE_FOLDER})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/payoff-config-version.cmake DESTINATION ${PACKAGE_FOLDER})
install(DIRECTORY ${HEADERS}/ TYPE INCLUDE)
install(FILES ${LIBRARIES}/libpayoff.so TYPE LIB)
install(FILES ${LIBRARIES}/payoff/likwid/liblikwid.a ${LIBRARIES}/payoff/likwid/liblikwid.so
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/payoff/likwid)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/payoff.pc ${CMAKE_CURRENT_BINARY_DIR}/payoff-likwid.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
