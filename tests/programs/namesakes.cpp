// Functions that share a name, or their code. Each spins for the seconds that it is given.
// The file is compiled twice, once with -DSECOND, so that it has two static functions of one name.
#include <algorithm>
#include <coroutine>

#include "spin.h"

#ifdef SECOND
#line 1 "second.cpp"
static KEEP void process()
{
    spin(0.09);
}
void enter_second()
{
    process();
}
#else
static KEEP void process()
{
    spin(0.03);
}
void enter_second();

KEEP void total(double)
{
    spin(0.03);
}
KEEP void total(long, long)
{
    spin(0.09);
}

struct task {
    struct promise_type {
        task get_return_object()
        {
            return { std::coroutine_handle<promise_type>::from_promise(*this) };
        }
        std::suspend_always initial_suspend()
        {
            return {};
        }
        std::suspend_always final_suspend() noexcept
        {
            return {};
        }
        void return_void()
        {
        }
        void unhandled_exception()
        {
        }
    };
    std::coroutine_handle<promise_type> handle;
};

task produce(int rounds)
{
    while (rounds--) {
        spin(0.03);
        co_await std::suspend_always{};
    }
}

// The linker would make the same of two functions whose code is equal.
extern "C" KEEP void idle()
{
    spin(0.03);
}
extern "C" void really_hot() __attribute__((alias("idle")));

KEEP void drain(task running)
{
    while (!running.handle.done())
        running.handle.resume();
}

int main()
{
    process();
    enter_second();
    total(1.0);
    total(1, 2);
    drain(produce(2));
    really_hot();
}
#endif
