// An automaton's busy cache lines are few, but lie on a page each. Fix: store the table in strips.
#include "case.h"

#include <cstdint>
#include <random>
#include <vector>

// The odd size of the alphabet spreads the rows over the sets of the caches.
constexpr size_t states = 4000, alphabet = 1040, strip = 16;

struct Automaton {
    alignas(64) uint32_t table[states * alphabet];

    uint32_t &next(size_t state, size_t symbol)
    {
#ifdef FIXED
        return table[(symbol / strip * states + state) * strip + symbol % strip];
#else
        return table[state * alphabet + symbol];
#endif
    }
};

SEPARATE static uint32_t scan(Automaton &automaton, const std::vector<uint16_t> &text,
                              uint32_t state)
{
    for (uint16_t symbol : text)
        state = automaton.next(state, symbol);
    return state;
}

int main()
{
    static Automaton automaton;
    std::minstd_rand random;
    for (size_t state = 0; state < states; state++)
        for (size_t symbol = 0; symbol < alphabet; symbol++)
            automaton.next(state, symbol) = random() % states;
    // The text is all digits, a small corner of the alphabet.
    std::vector<uint16_t> text(20'000);
    for (uint16_t &symbol : text)
        symbol = '0' + random() % 10;
    uint32_t state = 0;
    for (uint32_t document = 0; document < 3200; document++)
        state = scan(automaton, text, (state + document) % states);
    printf("%u\n", state);
}
