#include "catalog/binary_run.h"

#include "base/file.h"
#include "base/temporary.h"
#include "binary/image.h"
#include "catalog/catalog.h"
#include "catalog/machine_rows.h"

static struct error *describe(struct image *image, const char *function, const char *run_path)
{
    AUTO_PTR(run_writer_destroy) struct run_writer *writer = NULL;
    TRY(run_writer_create(run_path, &writer));
    struct run_recording recording = {
        .program = path_base(image_path(image)),
        .command = image_path(image),
        .collector = "none",
        .is_complete = true,
    };
    run_writer_add(writer, RUN_RECORDINGS, &recording);
    machine_rows_add_topology(writer, topology_of_host());

    struct catalog_options options = { .source_claim = CLAIMED_BY_BINARY, .omits_source = true };
    struct code_origin origin = { CODE_FILE, image_path(image), .image = image };
    AUTO_PTR(catalog_destroy) struct catalog *catalog = catalog_create(writer, &options);
    catalog_store_loops(catalog, &origin, function);
    return run_writer_finish(writer);
}

struct error *binary_run_create(const char *path, const char *function, struct run **result)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_PTR(image_destroy) struct image *image = NULL;
    TRY(image_open(real ?: path, &image));
    if (!image_is_x86_64(image))
        return error_new("%s is not for x86-64, the only architecture that payoff models", path);

    AUTO(temporary_folder_deinit) struct temporary_folder folder = { 0 };
    TRY(temporary_folder_init(&folder));
    AUTO_FREE char *run_path = xasprintf("%s/binary.payoff", folder.path);
    TRY(describe(image, function, run_path));
    return run_load_head(run_path, RUN_SAMPLES, result);
}
