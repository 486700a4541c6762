#include "control/finish.h"

void conclude_recording(const struct watch *watch, struct run_info *run_info)
{
    if (watch_saw_whole_program(watch)) {
        run_info_conclude(run_info, watch->program);
        return;
    }
    struct rusage usage;
    uint64_t collected = watch->timetable.collected;
    run_info_conclude_part(run_info, collected, watch_usage(watch, &usage) ? &usage : NULL);
    struct run_recording *recording = &run_info->recording;
    if (!watch->starts_at_once || watch->timetable.stretches > 1 ||
        (watch->program && watch->timetable.switch_time != watch->end_time))
        recording->paused_time = (int64_t)(watch->end_time - watch->start_time - collected);
    if (watch->scope == WATCH_PROGRAM)
        recording->status = watch->program->exit_status;
}
