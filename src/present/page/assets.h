// The files of web/src and web/styles, as built into payoff. web/CMakeLists.txt writes the lists.
#pragma once

struct page_asset {
    const char *name; // its path in its folder
    const char *text;
};

// Each is in the order of the names, and ends with one that has no name.
extern const struct page_asset page_modules[];
extern const struct page_asset page_styles[];
