# What is installed besides the markers; the archive's program; and the Debian package.
# See docs/installing.md.
include(GNUInstallDirs)

add_executable(write-manual manual/main.c manual/completion.c manual/man.c manual/markdown.c)
target_link_libraries(write-manual core)
target_link_options(write-manual PRIVATE -s)

function(write_manual format name)
    set(COMMANDS "@COMMANDS@") # for write-manual to replace
    configure_file(manual/${name}.in ${name}.in @ONLY)
    add_custom_command(OUTPUT ${name}
        DEPENDS write-manual ${CMAKE_CURRENT_BINARY_DIR}/${name}.in
        COMMAND write-manual ${format} ${name}.in > ${name})
endfunction()

write_manual(man payoff.1)
write_manual(completion completion.bash)
write_manual(markdown commands.md)
add_custom_command(OUTPUT payoff.1.gz DEPENDS payoff.1 COMMAND gzip -9n < payoff.1 > payoff.1.gz)
add_custom_target(manual ALL DEPENDS payoff.1.gz completion.bash commands.md)
add_custom_target(commands-page DEPENDS manual
    COMMAND ${CMAKE_COMMAND} -E copy commands.md ${PROJECT_SOURCE_DIR}/docs)

# The payoff of the archive: the same objects, linked statically. scripts/package builds its Zydis.
get_target_property(own_libraries core LINK_LIBRARIES)
list(FILTER own_libraries EXCLUDE REGEX "/|::|^(m|rt|dl)$")
list(TRANSFORM own_libraries REPLACE ".+" "$<TARGET_FILE:\\0>")
list(REMOVE_ITEM PACKAGES_STATIC_LIBRARIES udev)
add_executable(payoff-static EXCLUDE_FROM_ALL ../src/cli/main.c static.c)
add_dependencies(payoff-static payoff)
set_target_properties(payoff-static PROPERTIES SKIP_BUILD_RPATH ON) # a run path would crash it
target_include_directories(payoff-static PRIVATE $<TARGET_PROPERTY:core,INCLUDE_DIRECTORIES>)
target_compile_definitions(payoff-static PRIVATE $<TARGET_PROPERTY:core,COMPILE_DEFINITIONS>)
target_compile_options(payoff-static PRIVATE -O2 -fPIE ${SYSTEM_OPTIONS})
target_link_directories(payoff-static PRIVATE ${PROJECT_BINARY_DIR}/zydis/build)
target_link_options(payoff-static PRIVATE -static-pie -s
    -Wl,-Map=${CMAKE_CURRENT_BINARY_DIR}/payoff-static.map
    -Wl,--wrap=dlopen,--wrap=__clone3,--wrap=faccessat,--wrap=__faccessat)
target_link_libraries(payoff-static PRIVATE $<TARGET_FILE:core> ${own_libraries}
    ${PACKAGES_STATIC_LIBRARIES} ${IBERTY} pfm Zydis m)

install(TARGETS payoff)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/payoff.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/completion.bash RENAME payoff
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES ../LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}) # Debian's name
install(DIRECTORY ../docs ../examples DESTINATION ${CMAKE_INSTALL_DOCDIR})

set(from_git WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS # whatever the builder's umask
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "performance analyser that says what each fix would gain")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "payoff runs an unmodified x86-64 program once, and says where its time goes,
why, and what a fix would gain. It needs no root, no hardware counters and no
frame pointers. The package includes the library that marks regions.")
# The maintainer is whoever builds the package or, if Git does not know them, the last committer.
execute_process(COMMAND git config user.name OUTPUT_VARIABLE name ${from_git})
execute_process(COMMAND git config user.email OUTPUT_VARIABLE email ${from_git})
execute_process(COMMAND git log -1 "--format=%cn <%ce>" OUTPUT_VARIABLE maintainer ${from_git})
if(name AND email)
    set(maintainer "${name} <${email}>")
endif()
if(NOT CPACK_PACKAGE_CONTACT)
    set(CPACK_PACKAGE_CONTACT ${maintainer})
endif()
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# What dpkg-shlibdeps cannot see: names inside libc, a library loaded on demand, and payoff view.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libc6-dbg, libdebuginfod1, patch, xdg-utils")
include(CPack)
