// `privileged FILE` runs FILE, a setuid copy of itself, many times. Each must gain its privilege,
// and its arguments. They are long, so that much of the time is spent entering exec.
#include <sys/wait.h>
#include <unistd.h>

#include "require.h"
#include "spin.h"

int main(int argc, char **argv)
{
    static char text[100000];
    if (argc > 2) {
        REQUIRE(geteuid() != getuid());
        REQUIRE(argc == 6 && strlen(argv[5]) == sizeof text - 1 && getenv("PASSED_ON"));
        return 0;
    }
    memset(text, 'x', sizeof text - 1);
    setenv("PASSED_ON", "yes", 1);
    for (int i = 0; i < 100; i++) {
        if (fork() == 0) {
            spin(0.0005);
            REQUIRE(execl(argv[1], argv[1], text, text, text, text, text, NULL) == 0);
        }
        int status;
        REQUIRE(wait(&status) > 0 && status == 0);
    }
}
