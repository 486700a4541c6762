# Builds the page's code and styles into payoff: see src/present/page/assets.h.

# Adds to `code` an array of the matching files in a folder, and to `inputs` their paths.
macro(list_assets array folder pattern)
    file(GLOB_RECURSE paths CONFIGURE_DEPENDS ${folder}/${pattern})
    set(rows "")
    foreach(path ${paths})
        file(RELATIVE_PATH name ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${path})
        string(MAKE_C_IDENTIFIER "page_${name}" symbol)
        string(APPEND code "EMBED_FILE(${symbol}, \"web/${folder}/${name}\");\n")
        string(APPEND rows "    { \"${name}\", ${symbol} },\n")
    endforeach()
    string(APPEND code "const struct page_asset ${array}[] = {\n${rows}    { 0 },\n};\n")
    list(APPEND inputs ${paths})
endmacro()

set(code "#include \"base/macros.h\"\n#include \"present/page/assets.h\"\n")
set(inputs "")
list_assets(page_modules src *.js)
list_assets(page_styles styles *.css)

set(source ${CMAKE_CURRENT_BINARY_DIR}/assets.c)
file(CONFIGURE OUTPUT ${source} CONTENT "${code}" @ONLY)
set_source_files_properties(${source} PROPERTIES OBJECT_DEPENDS "${inputs}")

add_library(page_assets STATIC ${source})
target_include_directories(page_assets PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
