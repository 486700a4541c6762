#include "analyze/inventory.h"

#include "analyze/overview.h"
#include "base/clock.h"

static struct value start_of(const struct run_recording *recording, struct table *table)
{
    time_t started = (time_t)(recording->started / (int64_t)NS_PER_S);
    struct tm local;
    char text[64];
    if (recording->started == RUN_UNKNOWN || !localtime_r(&started, &local) ||
        !strftime(text, sizeof text, "%F %T", &local))
        return (struct value){ 0 };
    return table_keep(table, value_text(text));
}

static void add_run(const char *path, const struct run *run, struct table *table)
{
    struct overview overview = overview_of(run);
    const struct run_recording *recording = overview.first;
    struct value *row = table_add_row(table);
    *row++ = table_keep(table, value_text(path));
    *row++ = start_of(recording, table);
    *row++ = value_real(overview.elapsed);
    *row++ = value_real(overview.user_time + overview.system_time);
    *row++ = value_if_known(recording->status);
    *row++ = table_keep(table, value_text(recording->collector));
    *row++ = table_keep(table, value_text(recording->label));
    *row++ = table_keep(table, value_text(recording->command));
}

void inventory_list(const struct string_vec *paths, struct table *table, struct strset *notes)
{
    static const struct column columns[] = {
        { .name = "run", .kind = COLUMN_PATH },
        { .name = "started", .is_rigid = true },
        { .name = "elapsed", .kind = COLUMN_SECONDS, .basis = BASIS_MEASURED },
        { .name = "cpu_time", .kind = COLUMN_SECONDS, .basis = BASIS_MEASURED, .is_detail = true },
        { .name = "status" },
        { .name = "collector", .is_detail = true },
        { .name = "note", .is_optional = true },
        { .name = "command" },
    };
    array_foreach (column, columns)
        table_add_column(table, *column);
    vec_foreach (path, paths) {
        AUTO_PTR(run_destroy) struct run *run = NULL;
        AUTO_PTR(error_destroy) struct error *error = run_load_head(*path, RUN_NOTES, &run);
        if (error)
            strset_printf(notes, "Left out: %s.", error->message);
        else
            add_run(*path, run, table);
    }
}
