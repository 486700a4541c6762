// Setting a lab up, and the versions in it.
#include "measure/variants/harness.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "base/clock.h"
#include "measure/variants/pressure.h"
#include "target/tracee.h"

#define MXCSR_FLAGS 0x3f

// A thread that has had this much CPU time without entering the loop is at other work.
#define TURN_NS (4 * NS_PER_MS)

struct workspace *lab_workspace(const struct lab *lab, size_t thread)
{
    return (struct workspace *)lab->data.bytes + thread;
}

size_t lab_ring_offset(const struct lab *lab)
{
    return lab->thread_count * sizeof(struct workspace);
}

static bool has_subject(const struct trial *trial, const struct subject *subject)
{
    vec_foreach (insn, &subject->insns) {
        uint8_t live[ZYDIS_MAX_INSTRUCTION_LENGTH];
        if (!trial_read(trial, insn->insn.address, live, insn->insn.info.length) ||
            memcmp(live, insn->bytes, insn->insn.info.length) != 0)
            return false;
    }
    return true;
}

static bool prepare_thread(struct lab *lab, size_t thread)
{
    uint64_t address = lab->data.address + thread * sizeof(struct workspace);
    struct workspace *workspace = lab_workspace(lab, thread);
    workspace->next = lab->junction.park;
    workspace->slots_address = address + offsetof(struct workspace, slots);
    workspace->ring_address = lab->data.address + lab_ring_offset(lab) + RING_BYTES;

    pid_t tid = trial_tids(lab->trial)->items[thread];
    struct user_regs_struct regs;
    uint32_t mxcsr;
    if (!tracee_get_regs(tid, &regs) || !tracee_get_mxcsr(tid, &mxcsr) || regs.gs_base)
        return false;
    regs.gs_base = address;
    uint64_t into_hook = regs.rip - subject_address(lab->subject);
    if (into_hook && into_hook < HOOK_SIZE)
        regs.rip = lab->junction.bridges[into_hook];
    return tracee_set_regs(tid, &regs) && tracee_set_mxcsr(tid, mxcsr & ~(uint32_t)MXCSR_FLAGS);
}

static struct error *hook_loop(struct lab *lab)
{
    uint64_t header = subject_address(lab->subject);
    if (!has_subject(lab->trial, lab->subject))
        return error_new("its code in memory is not that of its file");
    TRY(trial_share(lab->trial, code_space_size(lab->subject), header, &lab->code.area));
    TRY(trial_share(lab->trial, roundup(lab_ring_offset(lab) + 2 * RING_BYTES, 4 * KIB), 0,
                    &lab->data));
    TRY(junction_make(&lab->code, lab->subject, &lab->junction));
    for (size_t thread = 0; thread < lab->thread_count; thread++) {
        if (!prepare_thread(lab, thread))
            return error_new("the program uses the gs segment, which experiments need");
    }
    if (!trial_write(lab->trial, header, lab->junction.hook, HOOK_SIZE))
        return error_new("its code cannot be changed, even in a copy of the program");
    return NULL;
}

struct error *lab_open(struct lab *lab, const struct snapshot *snapshot,
                       const struct subject *subject, uint64_t deadline)
{
    *lab = (struct lab){
        .subject = subject, .deadline = deadline, .opened = clock_now(), .opened_ticks = __rdtsc()
    };
    TRY(trial_create(snapshot, &lab->trial));
    lab->thread_count = trial_tids(lab->trial)->count;
    if (!trial_touch(lab->trial, NULL, deadline))
        return error_new("the budget ran out while its memory was being copied");
    TRY(hook_loop(lab));
    trial_resume(lab->trial);
    return NULL;
}

void lab_close(struct lab *lab)
{
    if (lab->pressure)
        pressure_destroy(lab->pressure);
    if (lab->trial)
        trial_destroy(lab->trial);
    vec_deinit(&lab->workers);
    *lab = (struct lab){ 0 };
}

// Gives each slot that is loaded a value that the real access has seen.
static void fill_slots(struct lab *lab, const struct plan *plan)
{
    vec_foreach (insn, &plan->subject->insns) {
        uint32_t index = subject_index(plan->subject, insn);
        const struct edit *edit = &plan->edits[index];
        uint8_t value[LINE_BYTES];
        size_t size = MIN(insn->traits.load_bytes, sizeof value);
        if (edit->destination != AT_SLOT ||
            !trial_read(lab->trial, plan->census->accesses[index].last, value, size))
            continue;
        for (size_t thread = 0; thread < lab->thread_count; thread++)
            memcpy(lab_workspace(lab, thread)->slots + edit->offset, value, size);
    }
}

// The kernel may show one array as several mappings, where parts of it have had different advice.
static struct address_range find_extent(const struct mapping_list *maps, uint64_t address)
{
    struct address_range extent = { 0 };
    vec_foreach (mapping, maps) {
        bool holds = extent.start <= address && address < extent.end;
        bool continues =
            mapping->start == extent.end && mapping->is_writable && mapping[-1].is_writable;
        if (holds && !continues)
            break;
        extent = (struct address_range){ continues ? extent.start : mapping->start, mapping->end };
    }
    return extent.start <= address && address < extent.end ? extent : (struct address_range){ 0 };
}

// Each worker walks a part of its own, so that they share no lines that they did not share before.
static struct error *place_cursors(struct lab *lab, const struct mapping_list *maps,
                                   const struct walk *walk, size_t number)
{
    uint64_t end = find_extent(maps, walk->low).end;
    if (end < walk->low + walk->overrun + LINE_BYTES)
        return error_new("there is no room to lay its data out afresh");
    uint64_t range = MIN(walk->range, end - walk->low - walk->overrun - LINE_BYTES);
    uint64_t part = range / MAX(lab->workers.count, 1) / LINE_BYTES * LINE_BYTES;
    for (size_t thread = 0; thread < lab->thread_count; thread++)
        lab_workspace(lab, thread)->cursors[number] =
            (struct walk_cursor){ walk->low, walk->low, walk->low + part };
    for (size_t i = 0; i < lab->workers.count; i++) {
        uint64_t low = walk->low + i * part;
        lab_workspace(lab, lab->workers.items[i])->cursors[number] =
            (struct walk_cursor){ low, low, low + part };
    }
    return NULL;
}

// Filling the memory takes so long that the trial could run to its end meanwhile.
static struct error *prepare_pressure(struct lab *lab)
{
    if (!lab->pressure) {
        lab->outcome = trial_stop(lab->trial);
        TRY(lab_check_outcome(lab));
        struct error *error = pressure_create(lab->workers.count, &lab->pressure);
        trial_resume(lab->trial);
        TRY(error);
    }
    return pressure_start(lab->pressure);
}

struct error *lab_install(struct lab *lab, const struct plan *plan, enum copy_kind kind,
                          unsigned conditions, struct version *version)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    if (plan->walk_count)
        procfs_maps(trial_pid(lab->trial), &maps);
    for (size_t i = 0; i < plan->walk_count; i++)
        TRY(place_cursors(lab, &maps, &plan->walks[i], i));
    fill_slots(lab, plan);
    if (conditions & WITH(PRESSURE))
        TRY(prepare_pressure(lab));

    version->conditions = conditions;
    TRY(copy_make(&lab->code, plan, kind, &version->warm));
    return copy_make(&lab->code, plan, kind, &version->timed);
}

static bool has_entered(const struct lab *lab, size_t thread, const struct version *version)
{
    const struct tally *tallies = lab_workspace(lab, thread)->tallies;
    return tallies[version->warm.tally].entries || tallies[version->timed.tally].entries;
}

static uint64_t cpu_time_of(const struct lab *lab, size_t thread)
{
    uint64_t time = 0;
    procfs_cpu_time(trial_pid(lab->trial), trial_tids(lab->trial)->items[thread], &time);
    return time;
}

void lab_read_cpu_times(const struct lab *lab, struct u64_vec *times)
{
    for (size_t thread = 0; thread < lab->thread_count; thread++)
        vec_push(times, cpu_time_of(lab, thread));
}

bool lab_has_latecomer(const struct lab *lab, const struct version *version,
                       const struct u64_vec *earlier_times)
{
    for (size_t thread = 0; thread < lab->thread_count; thread++) {
        struct task_stat stat;
        if (!has_entered(lab, thread, version) &&
            procfs_stat(trial_pid(lab->trial), trial_tids(lab->trial)->items[thread], &stat) &&
            stat.state == 'R' && cpu_time_of(lab, thread) < earlier_times->items[thread] + TURN_NS)
            return true;
    }
    return false;
}

void lab_find_workers(struct lab *lab, const struct version *version)
{
    uint64_t most = 0;
    lab->workers.count = 0;
    for (size_t thread = 0; thread < lab->thread_count; thread++) {
        const struct tally *tally = &lab_workspace(lab, thread)->tallies[version->timed.tally];
        if (has_entered(lab, thread, version))
            vec_push(&lab->workers, (uint32_t)thread);
        if (tally->entries + tally->ticks > most) {
            most = tally->entries + tally->ticks;
            lab->lead = thread;
        }
    }
}

void lab_find_mappings(const struct lab *lab, struct census *census)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    procfs_maps(trial_pid(lab->trial), &maps);
    vec_foreach (group, &census->groups) {
        struct address_range extent = find_extent(&maps, group->low);
        group->row.mapping = extent.end ? (int64_t)(extent.end - extent.start) : RUN_UNKNOWN;
    }
}

struct error *lab_make_huge(struct lab *lab, const struct census *census)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    AUTO_VEC struct range_vec ranges = { 0 };
    lab->outcome = trial_stop(lab->trial);
    if (lab->outcome.state != TRIAL_RUNNING)
        return error_new("the copy of the program ended too soon");
    procfs_maps(trial_pid(lab->trial), &maps);
    vec_foreach (group, &census->groups) {
        struct address_range extent = find_extent(&maps, group->low);
        if (extent.end && !(ranges.count && vec_last(&ranges)->start == extent.start))
            vec_push(&ranges, extent);
    }
    // The program may have refused huge pages, which is what a fix would undo.
    vec_foreach (range, &ranges)
        TRIAL_CALL(lab->trial, SYS_madvise, range->start, range->end - range->start, MADV_HUGEPAGE);
    uint64_t gained = trial_make_huge(lab->trial, &ranges, lab->deadline);
    trial_resume(lab->trial);
    return gained ? NULL : error_new("its data has huge pages already, or none can be had");
}
