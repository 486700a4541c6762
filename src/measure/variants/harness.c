// Setting a harness up, and the versions in it.
#include "measure/variants/harness.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "base/clock.h"
#include "measure/variants/pressure.h"
#include "target/tracee.h"

#define MXCSR_FLAGS 0x3f

// A trial may start this many, or two for each CPU.
#define FEWEST_NEW_THREADS 32

// A thread that has had this much CPU time without entering the loop is at other work.
#define TURN_NS (4 * NS_PER_MS)

struct workspace *harness_workspace(const struct harness *harness, size_t thread)
{
    return (struct workspace *)harness->data.bytes + thread;
}

size_t harness_ring_offset(const struct harness *harness)
{
    return harness->workspace_count * sizeof(struct workspace);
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

static uint64_t workspace_address(const struct harness *harness, size_t thread)
{
    return harness->data.address + thread * sizeof(struct workspace);
}

static void prepare_workspace(struct harness *harness, size_t thread)
{
    struct workspace *workspace = harness_workspace(harness, thread);
    workspace->next = harness->junction.park;
    workspace->slots_address =
        workspace_address(harness, thread) + offsetof(struct workspace, slots);
    workspace->ring_address = harness->data.address + harness_ring_offset(harness) + RING_BYTES;
}

static bool on_new_thread(void *context, size_t thread, struct user_regs_struct *regs)
{
    const struct harness *harness = context;
    regs->gs_base = workspace_address(harness, thread);
    return thread < harness->workspace_count;
}

static bool prepare_thread(struct harness *harness, size_t thread)
{
    pid_t tid = trial_tids(harness->trial)->items[thread];
    struct user_regs_struct regs;
    uint32_t mxcsr;
    if (!tracee_get_regs(tid, &regs) || !tracee_get_mxcsr(tid, &mxcsr) || regs.gs_base)
        return false;
    regs.gs_base = workspace_address(harness, thread);
    uint64_t into_hook = regs.rip - subject_address(harness->subject);
    if (into_hook && into_hook < HOOK_SIZE)
        regs.rip = harness->junction.bridges[into_hook];
    return tracee_set_regs(tid, &regs) && tracee_set_mxcsr(tid, mxcsr & ~(uint32_t)MXCSR_FLAGS);
}

static struct error *hook_loop(struct harness *harness)
{
    uint64_t header = subject_address(harness->subject);
    if (!has_subject(harness->trial, harness->subject))
        return error_new("its code in memory is not that of its file");
    TRY(trial_share(harness->trial, code_space_size(harness->subject), header,
                    &harness->code.area));
    TRY(trial_share(harness->trial, roundup(harness_ring_offset(harness) + 2 * RING_BYTES, 4 * KIB),
                    0, &harness->data));
    TRY(junction_make(&harness->code, harness->subject, &harness->junction));
    for (size_t thread = 0; thread < harness->workspace_count; thread++)
        prepare_workspace(harness, thread);
    trial_hook_threads(harness->trial, (struct trial_thread_hook){ on_new_thread, harness });
    for (size_t thread = 0; thread < trial_tids(harness->trial)->count; thread++) {
        if (!prepare_thread(harness, thread))
            return error_new("the program uses the gs segment, which experiments need");
    }
    if (!trial_write(harness->trial, header, harness->junction.hook, HOOK_SIZE))
        return error_new("its code cannot be changed, even in a copy of the program");
    return NULL;
}

struct error *harness_open(struct harness *harness, const struct snapshot *snapshot,
                           const struct subject *subject, uint64_t deadline)
{
    *harness = (struct harness){
        .subject = subject, .deadline = deadline, .opened = clock_now(), .opened_ticks = __rdtsc()
    };
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    harness->cpu_count = (unsigned)CPU_COUNT(&cpus);
    TRY(trial_create(snapshot, &harness->trial));
    harness->workspace_count =
        trial_tids(harness->trial)->count + MAX(2 * harness->cpu_count, FEWEST_NEW_THREADS);
    if (!trial_touch(harness->trial, NULL, deadline))
        return error_new("the budget ran out while its memory was being copied");
    TRY(hook_loop(harness));
    trial_resume(harness->trial);
    return NULL;
}

void harness_close(struct harness *harness)
{
    if (harness->pressure)
        pressure_destroy(harness->pressure);
    if (harness->trial)
        trial_destroy(harness->trial);
    vec_deinit(&harness->workers);
    *harness = (struct harness){ 0 };
}

// Gives each slot that is loaded a value that the real access has seen.
static void fill_slots(struct harness *harness, const struct plan *plan)
{
    vec_foreach (insn, &plan->subject->insns) {
        uint32_t index = subject_index(plan->subject, insn);
        const struct edit *edit = &plan->edits[index];
        uint8_t value[LINE_BYTES];
        size_t size = MIN(insn->traits.load_bytes, sizeof value);
        if (edit->destination != AT_SLOT ||
            !trial_read(harness->trial, plan->access_log->accesses[index].last, value, size))
            continue;
        for (size_t thread = 0; thread < harness->workspace_count; thread++)
            memcpy(harness_workspace(harness, thread)->slots + edit->offset, value, size);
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
static struct error *place_cursors(struct harness *harness, const struct mapping_list *maps,
                                   const struct walk *walk, size_t number)
{
    uint64_t end = find_extent(maps, walk->low).end;
    if (end < walk->low + walk->overrun + LINE_BYTES)
        return error_new("there is no room to lay its data out afresh");
    uint64_t range = MIN(walk->range, end - walk->low - walk->overrun - LINE_BYTES);
    uint64_t part = range / MAX(harness->workers.count, 1) / LINE_BYTES * LINE_BYTES;
    for (size_t thread = 0; thread < harness->workspace_count; thread++)
        harness_workspace(harness, thread)->cursors[number] =
            (struct walk_cursor){ walk->low, walk->low, walk->low + part };
    for (size_t i = 0; i < harness->workers.count; i++) {
        uint64_t low = walk->low + i * part;
        harness_workspace(harness, harness->workers.items[i])->cursors[number] =
            (struct walk_cursor){ low, low, low + part };
    }
    return NULL;
}

// Filling the memory takes so long that the trial could run to its end meanwhile.
static struct error *prepare_pressure(struct harness *harness)
{
    if (!harness->pressure) {
        harness->outcome = trial_stop(harness->trial);
        TRY(harness_check_outcome(harness));
        struct error *error = pressure_create(harness->workers.count, &harness->pressure);
        trial_resume(harness->trial);
        TRY(error);
    }
    return pressure_start(harness->pressure);
}

struct error *harness_install(struct harness *harness, const struct plan *plan, enum copy_kind kind,
                              unsigned conditions, struct version *version)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    if (plan->walk_count)
        procfs_maps(trial_pid(harness->trial), &maps);
    for (size_t i = 0; i < plan->walk_count; i++)
        TRY(place_cursors(harness, &maps, &plan->walks[i], i));
    fill_slots(harness, plan);
    if (conditions & WITH(PRESSURE))
        TRY(prepare_pressure(harness));

    version->conditions = conditions;
    TRY(copy_make(&harness->code, plan, kind, &version->warm));
    return copy_make(&harness->code, plan, kind, &version->timed);
}

static bool has_entered(const struct harness *harness, size_t thread, const struct version *version)
{
    const struct tally *tallies = harness_workspace(harness, thread)->tallies;
    return tallies[version->warm.tally].entries || tallies[version->timed.tally].entries;
}

static uint64_t cpu_time_of(const struct harness *harness, size_t thread)
{
    uint64_t time = 0;
    procfs_cpu_time(trial_pid(harness->trial), trial_tids(harness->trial)->items[thread], &time);
    return time;
}

void harness_read_cpu_times(const struct harness *harness, struct u64_vec *times)
{
    for (size_t thread = 0; thread < trial_tids(harness->trial)->count; thread++)
        vec_push(times, cpu_time_of(harness, thread));
}

bool harness_has_latecomer(const struct harness *harness, const struct version *version,
                           const struct u64_vec *earlier_times)
{
    for (size_t thread = 0; thread < trial_tids(harness->trial)->count; thread++) {
        struct task_stat stat;
        uint64_t earlier = thread < earlier_times->count ? earlier_times->items[thread] : 0;
        if (!has_entered(harness, thread, version) &&
            procfs_stat(trial_pid(harness->trial), trial_tids(harness->trial)->items[thread],
                        &stat) &&
            stat.state == 'R' && cpu_time_of(harness, thread) < earlier + TURN_NS)
            return true;
    }
    return false;
}

void harness_find_workers(struct harness *harness, const struct version *version)
{
    uint64_t most = 0;
    harness->workers.count = 0;
    for (size_t thread = 0; thread < trial_tids(harness->trial)->count; thread++) {
        const struct tally *tally =
            &harness_workspace(harness, thread)->tallies[version->timed.tally];
        if (has_entered(harness, thread, version))
            vec_push(&harness->workers, (uint32_t)thread);
        if (tally->entries + tally->ticks > most) {
            most = tally->entries + tally->ticks;
            harness->lead = thread;
        }
    }
}

void harness_find_mappings(const struct harness *harness, struct access_log *access_log)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    procfs_maps(trial_pid(harness->trial), &maps);
    vec_foreach (group, &access_log->groups) {
        struct address_range extent = find_extent(&maps, group->low);
        group->row.mapping = extent.end ? (int64_t)(extent.end - extent.start) : RUN_UNKNOWN;
    }
}

struct error *harness_make_huge(struct harness *harness, const struct access_log *access_log)
{
    AUTO(mapping_list_deinit) struct mapping_list maps = { 0 };
    AUTO_VEC struct range_vec ranges = { 0 };
    harness->outcome = trial_stop(harness->trial);
    if (harness->outcome.state != TRIAL_RUNNING)
        return error_new("the copy of the program ended too soon");
    procfs_maps(trial_pid(harness->trial), &maps);
    vec_foreach (group, &access_log->groups) {
        struct address_range extent = find_extent(&maps, group->low);
        if (extent.end && !(ranges.count && vec_last(&ranges)->start == extent.start))
            vec_push(&ranges, extent);
    }
    // The program may have refused huge pages, which is what a fix would undo.
    vec_foreach (range, &ranges)
        TRIAL_CALL(harness->trial, SYS_madvise, range->start, range->end - range->start,
                   MADV_HUGEPAGE);
    uint64_t gained = trial_make_huge(harness->trial, &ranges, harness->deadline);
    trial_resume(harness->trial);
    return gained ? NULL : error_new("its data has huge pages already, or none can be had");
}
