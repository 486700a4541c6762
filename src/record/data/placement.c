#include "record/data/placement.h"

#include <sys/syscall.h>

#include "base/file.h"
#include "base/granules.h"
#include "base/text.h"
#include "target/procfs.h"

#define IS_PRESENT (UINT64_C(1) << 63)
#define FRAME_MASK ((UINT64_C(1) << 55) - 1)

void placement_init(struct placement *placement)
{
    AUTO(strbuf_deinit) struct strbuf nodes = { 0 };
    *placement = (struct placement){
        .has_one_node = succeeded(file_read("/sys/devices/system/node/online", KIB, &nodes)) &&
                        text_equal(strbuf_text(&nodes), "0\n"),
        .may_see_frames = geteuid() == 0,
        .page_map = -1,
    };
}

void placement_deinit(struct placement *placement)
{
    placement_forget(placement, placement->pid);
}

void placement_forget(struct placement *placement, pid_t pid)
{
    if (pid != placement->pid)
        return;
    fd_release(&placement->page_map);
    placement->page_map = -1;
    placement->pid = 0;
}

static uint32_t physical_page(struct placement *placement, pid_t pid, uint64_t address)
{
    if (pid != placement->pid) {
        placement_forget(placement, placement->pid);
        placement->pid = pid;
        placement->page_map = procfs_open(pid, 0, "pagemap");
    }
    uint64_t entry = 0;
    off_t offset = (off_t)((address >> PAGE_BITS) * sizeof entry);
    if (pread(placement->page_map, &entry, sizeof entry, offset) != sizeof entry ||
        !(entry & IS_PRESENT))
        return 0;
    return (entry & FRAME_MASK) <= UINT32_MAX ? (uint32_t)entry : 0;
}

// Given no nodes to move to, move_pages() only says where the pages are.
static uint32_t node_number(pid_t pid, uint64_t address)
{
    int node = -1;
    syscall(SYS_move_pages, pid, 1, &address, NULL, &node, 0);
    return node >= 0 ? (uint32_t)node + 1 : 0;
}

void placement_amend(struct placement *placement, pid_t pid, struct run_sample *row)
{
    if (row->addr == RUN_UNKNOWN || pid <= 0)
        return;
    if (placement->may_see_frames)
        row->physical_page = physical_page(placement, pid, (uint64_t)row->addr);
    row->node_number = placement->has_one_node ? 1 : node_number(pid, (uint64_t)row->addr);
}
