// Runs generated code that only its jitdump's unwind rules can get out of: it keeps no frame
// pointer, and returns by an indirect jump.
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

static const uint8_t machine_code[24] = {
    0x55,                         // push rbp
    0x31, 0xed,                   // xor ebp, ebp
    0x48, 0xff, 0xcf,             // dec rdi
    0x75, 0xfb,                   // jnz back
    0x48, 0x8d, 0x05, 2, 0, 0, 0, // lea rax, [the pop]
    0xff, 0xe0,                   // jmp rax
    0x5d,                         // pop rbp
    0xc3,                         // ret
};

// clang-format off
static const uint8_t eh_frame[56] = {
    20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R', 0, 1, 0x78, 16, 1, 0x1b, // the usual CIE
    0x0c, 7, 8, 0x90, 1, 0, 0,
    24, 0, 0, 0, 28, 0, 0, 0, -56, -1, -1, -1, 24, 0, 0, 0, 0,     // an FDE for the 24 bytes before
    0x41, 0x0e, 16, 0x86, 2,                                       // after the push
    0x51, 0x0e, 8,                                                 // after the pop
};
// clang-format on

static void put_record(FILE *file, uint32_t type, const uint64_t *fields, size_t fields_size,
                       const void *rest, size_t rest_size)
{
    uint32_t header[4] = { type, (uint32_t)(sizeof header + fields_size + rest_size) };
    fwrite(header, sizeof header, 1, file);
    fwrite(fields, fields_size, 1, file);
    fwrite(rest, rest_size, 1, file);
}

static void describe(const void *code)
{
    char path[64];
    snprintf(path, sizeof path, "jit-%d.dump", getpid());
    FILE *file = fopen(path, "w+");
    REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED);
    uint32_t header[10] = { 0x4A695444, 1, sizeof header, 62, 0, (uint32_t)getpid() };
    fwrite(header, sizeof header, 1, file);
    uint64_t rules[] = { sizeof eh_frame, 0, 0 };
    put_record(file, 4, rules, sizeof rules, eh_frame, sizeof eh_frame);
    uint64_t load[] = { 0, (uintptr_t)code, (uintptr_t)code, sizeof machine_code, 1 };
    put_record(file, 0, load, sizeof load, "kernel", sizeof "kernel");
    fclose(file);
}

KEEP static void run(void *code)
{
    for (double end = thread_seconds() + 0.15; thread_seconds() < end;)
        ((void (*)(long))code)(1000000);
}

int main(int argc, char **argv)
{
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, machine_code, sizeof machine_code);
    if (argc > 1 && strcmp(argv[1], "described") == 0)
        describe(code);
    run(code);
    printf("%d\n", getpid());
    return 0;
}
