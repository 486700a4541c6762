// A filter takes each rule by value, and so copies two vectors to the heap. Fix: a reference.
#include "case.h"

#include <cstdint>
#include <random>
#include <vector>

struct Rule {
    std::vector<uint32_t> prefixes;
    std::vector<uint16_t> ports;
};

struct Request {
    uint32_t address;
    uint16_t port;
};

#ifdef FIXED
SEPARATE static bool allows(const Rule &rule, Request request)
#else
SEPARATE static bool allows(Rule rule, Request request)
#endif
{
    bool has_prefix = false, has_port = false;
    for (uint32_t prefix : rule.prefixes)
        has_prefix |= prefix == request.address >> 26;
    for (uint16_t port : rule.ports)
        has_port |= port == request.port;
    return has_prefix & has_port;
}

SEPARATE static long count_allowed(const std::vector<Rule> &rules, int requests)
{
    std::mt19937 random;
    long allowed = 0;
    for (int i = 0; i < requests; i++) {
        Request request{ uint32_t(random()), uint16_t(random() % 64) };
        for (const Rule &rule : rules)
            allowed += allows(rule, request);
    }
    return allowed;
}

int main()
{
    std::vector<Rule> rules;
    for (uint16_t i = 0; i < 40; i++)
        rules.push_back({ { i, i + 9u, i + 20u }, { 22, i } });
    printf("%ld\n", count_allowed(rules, 700'000));
}
