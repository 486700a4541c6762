// An order book in a std::list, which sorting scatters over the heap. Fix: a std::vector.
#include "case.h"

#include <algorithm>
#include <list>
#include <random>
#include <vector>

struct Order {
    long price;
    long quantity;
};

#ifdef FIXED
using Book = std::vector<Order>;
#else
using Book = std::list<Order>;
#endif

SEPARATE static long exposure(const Book &book, long fee)
{
    long total = 0;
    for (const Order &order : book)
        total += (order.price + fee) * order.quantity;
    return total;
}

int main()
{
    std::minstd_rand random;
    Book book;
    for (long i = 0; i < 200000; i++)
        book.push_back({ long(random()), i % 9 });
    auto cheaper = [](const Order &a, const Order &b) { return a.price < b.price; };
#ifdef FIXED
    std::stable_sort(book.begin(), book.end(), cheaper);
#else
    book.sort(cheaper);
#endif
    long total = 0;
    for (long fee = 0; fee < 40; fee++)
        total ^= exposure(book, fee);
    printf("%ld\n", total);
}
