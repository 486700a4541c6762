// The numbers of the jitdump format, as specified in the Linux sources. A file is a header, then
// records that each begin with their type, their size and a time.
#pragma once

#define JITDUMP_MAGIC 0x4A695444
#define JITDUMP_RECORD_HEADER_SIZE 16

enum jitdump_record {
    JITDUMP_LOAD,
    JITDUMP_MOVE,
    JITDUMP_LINES,
    JITDUMP_CLOSE,
    JITDUMP_UNWIND_RULES,
};
