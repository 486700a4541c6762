#include "snapshot/snapshot.h"

#include "base/text.h"
#include "catalog/maps/spaces.h"
#include "snapshot/clone.h"
#include "target/wait.h"

void frozen_threads_deinit(struct frozen_thread_vec *threads)
{
    vec_foreach (thread, threads)
        vec_deinit(&thread->xstate);
    vec_deinit(threads);
}

void snapshot_destroy(struct snapshot *snapshot)
{
    clone_kill(&snapshot->copy);
    frozen_threads_deinit(&snapshot->threads);
    descriptors_deinit(&snapshot->descriptors);
    free(snapshot->folder);
    vec_foreach (file, &snapshot->files)
        fd_release(&file->fd);
    vec_deinit(&snapshot->files);
    vec_foreach (code, &snapshot->codes)
        free(code->path);
    vec_deinit(&snapshot->codes);
    mapping_list_deinit(&snapshot->maps);
    vec_deinit(&snapshot->huge_ranges);
    vec_deinit(&snapshot->written);
    free(snapshot);
}

void snapshot_list_deinit(struct snapshot_list *list)
{
    vec_foreach (snapshot, list)
        snapshot_destroy(*snapshot);
    vec_deinit(list);
}

bool snapshot_is_alive(const struct snapshot *snapshot)
{
    enum wait_kind kind = wait_peek(snapshot->pid).kind;
    return kind != WAIT_ENDED && kind != WAIT_GONE;
}

void snapshot_find_code(struct snapshot *snapshot, pid_t fork, struct spaces *spaces)
{
    snapshot->spaces = spaces;
    struct address_space *space = spaces_get(spaces, fork);
    space_refresh(space, 0);
    vec_foreach (mapping, &snapshot->maps) {
        if (!mapping->is_executable)
            continue;
        struct code_place place = space_locate(space, mapping->start);
        if (place.origin->kind == CODE_FILE && place.image)
            vec_push(&snapshot->codes, (struct frozen_code){ { mapping->start, mapping->end },
                                                             mapping->start - place.address,
                                                             xstrdup(place.origin->path),
                                                             place.origin });
    }
    spaces_remove(spaces, fork);
}

uint64_t snapshot_live_address(const struct snapshot *snapshot, const char *module_path,
                               uint64_t address)
{
    vec_foreach (code, &snapshot->codes) {
        if (text_equal(code->path, module_path) && range_holds(code->live, address + code->bias))
            return address + code->bias;
    }
    return 0;
}
