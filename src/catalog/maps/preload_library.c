#include "catalog/maps/preload_library.h"

#include "base/file.h"
#include "base/text.h"
#include "target/mpi_rank.h"

extern const uint8_t preload_blob[], preload_blob_end[];
extern const uint8_t preload_mpi_blob[], preload_mpi_blob_end[];

static struct preload_library between(const uint8_t *start, const uint8_t *end)
{
    return (struct preload_library){ start, (uintptr_t)end - (uintptr_t)start };
}

struct preload_library preload_library_here(void)
{
    return job_rank_here().ranks ? between(preload_mpi_blob, preload_mpi_blob_end)
                                 : between(preload_blob, preload_blob_end);
}

bool preload_library_is_at(const char *path)
{
    return text_starts_with(path, "/memfd:" PRELOAD_NAME) ||
           (strstr(path, "/payoff/") && text_starts_with(path_base(path), PRELOAD_NAME "-"));
}
