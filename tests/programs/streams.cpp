// A stream is made for each number. Much of its time is in dynamic_cast, which is not the user's.
#include <cstdio>
#include <sstream>
#include <string>

static long to_number(const std::string &field)
{
    long value = 0;
    std::istringstream in(field);
    in >> value;
    return value;
}

int main()
{
    long sum = 0;
    for (int i = 0; i < 1500000; i++)
        sum += to_number("123456");
    std::printf("%ld\n", sum);
}
