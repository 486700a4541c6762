// A small JIT. It runs "first" for a part of the time, then "second" at the same address for two
// parts, then moves "second" elsewhere and runs it for one more.
// Usage: generator map|dump prompt|late
//
// "late" writes the whole file only at exit. In a dump, the loop of "first" is on line 11 of
// first.toy and that of "second" on line 22 of second.toy.
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

#define PART 0.15
#define LOOP_OFFSET 4

static const uint8_t machine_code[] = {
    0x55,             // push rbp
    0x48, 0x89, 0xe5, // mov rbp, rsp
    0x48, 0xff, 0xcf, // dec rdi
    0x75, 0xfb,       // jnz back
    0x5d,             // pop rbp
    0xc3,             // ret
};

static FILE *file;
static int is_dump;
static int is_prompt;

static void put32(uint32_t value)
{
    fwrite(&value, sizeof value, 1, file);
}

static void put64(uint64_t value)
{
    fwrite(&value, sizeof value, 1, file);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void begin_record(uint32_t type, size_t body_size)
{
    put32(type);
    put32(16 + (uint32_t)body_size);
    put64(now());
}

static void open_file(void)
{
    static char buffer[1 << 16];
    char path[64];
    snprintf(path, sizeof path, is_dump ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
    REQUIRE(file = fopen(path, "w+"));
    setvbuf(file, buffer, _IOFBF, sizeof buffer);
    if (!is_dump)
        return;
    REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED);
    uint32_t header[] = { 0x4A695444, 1, 40, 62, 0, (uint32_t)getpid() };
    fwrite(header, sizeof header, 1, file);
    put64(now());
    put64(0);
}

static void dump_lines(const uint8_t *code, const char *name, uint32_t line)
{
    begin_record(2, 16 + 16 + strlen(name) + sizeof ".toy" + 16 + sizeof "\xff");
    put64((uintptr_t)code);
    put64(2);
    put64((uintptr_t)code);
    put64(1); // the line, and no column
    fprintf(file, "%s.toy%c", name, 0);
    put64((uintptr_t)code + LOOP_OFFSET);
    put64(line);
    fprintf(file, "\xff%c", 0);
}

static void dump_load(const uint8_t *code, const char *name, uint64_t index)
{
    begin_record(0, 40 + strlen(name) + 1 + sizeof machine_code);
    uint64_t fields[] = { 0, (uintptr_t)code, (uintptr_t)code, sizeof machine_code, index };
    fwrite(fields, sizeof fields, 1, file);
    fprintf(file, "%s%c", name, 0);
    fwrite(machine_code, sizeof machine_code, 1, file);
}

static void dump_move(const uint8_t *from, const uint8_t *to, uint64_t index)
{
    uint64_t fields[] = { 0,    (uintptr_t)to, (uintptr_t)from, (uintptr_t)to, sizeof machine_code,
                          index };
    begin_record(1, sizeof fields);
    fwrite(fields, sizeof fields, 1, file);
}

// `from` is where the code has moved from, or NULL if it is new.
static void announce(const uint8_t *code, const char *name, uint32_t index, const uint8_t *from)
{
    if (!is_dump) {
        fprintf(file, "%lx %zx %s\n", (unsigned long)code, sizeof machine_code, name);
    } else if (from) {
        dump_move(from, code, index);
    } else {
        dump_lines(code, name, 11 * index);
        dump_load(code, name, index);
    }
    if (is_prompt)
        fflush(file);
}

KEEP static void run(uint8_t *code, double seconds)
{
    memcpy(code, machine_code, sizeof machine_code);
    for (double end = thread_seconds() + seconds; thread_seconds() < end;)
        ((void (*)(long))code)(1000000);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3);
    is_dump = strcmp(argv[1], "dump") == 0;
    is_prompt = strcmp(argv[2], "prompt") == 0;
    open_file();
    uint8_t *room =
        mmap(NULL, 8192, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    announce(room, "first", 1, NULL);
    run(room, PART);
    announce(room, "second", 2, NULL);
    run(room, 2 * PART);
    announce(room + 4096, "second", 2, room);
    run(room + 4096, PART);
    printf("%d\n", getpid());
    return fclose(file);
}
