#include "base/memory_file.h"

struct error *memory_file_open(struct memory_file *file)
{
    file->stream = open_memstream(&file->bytes, &file->size);
    return file->stream ? NULL : error_errno("making room for the output");
}

struct error *memory_file_close(struct memory_file *file, struct error *error)
{
    if (fclose(take(&file->stream)) != 0 && !error)
        return error_errno("making room for the output");
    return error;
}

void memory_file_deinit(struct memory_file *file)
{
    free(take(&file->bytes));
}
