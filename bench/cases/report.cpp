// std::endl flushes every line of a report. Fix: '\n'.
#include "case.h"

#include <fstream>

SEPARATE static void write_rows(std::ostream &out, int count)
{
    for (int row = 0; row < count; row++)
#ifdef FIXED
        out << "row " << row << '\n';
#else
        out << "row " << row << std::endl;
#endif
}

int main()
{
    std::ofstream out("/dev/null");
    write_rows(out, 1500000);
}
