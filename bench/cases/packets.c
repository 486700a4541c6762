// Each byte of a CRC waits for the table look-up before it. Fix: run four packets side by side.
#include "case.h"

#include <stdint.h>

enum {
    PACKETS = 64,
    PAYLOAD = 1400
};

struct packet {
    uint32_t crc;
    uint8_t payload[PAYLOAD];
};

static uint32_t remainders[256];

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t value = byte;
        for (int bit = 0; bit < 8; bit++)
            value = value & 1 ? value >> 1 ^ 0xedb88320 : value >> 1;
        remainders[byte] = value;
    }
}

static uint32_t add_byte(uint32_t crc, uint8_t byte)
{
    return remainders[(crc ^ byte) & 0xff] ^ crc >> 8;
}

SEPARATE static void seal_packets(struct packet *packets, int count)
{
#ifdef FIXED
    for (struct packet *packet = packets; packet < packets + count; packet += 4) {
        uint32_t crc[4] = { ~0u, ~0u, ~0u, ~0u };
        for (int i = 0; i < PAYLOAD; i++)
#pragma GCC unroll 4
            for (int lane = 0; lane < 4; lane++)
                crc[lane] = add_byte(crc[lane], packet[lane].payload[i]);
        for (int lane = 0; lane < 4; lane++)
            packet[lane].crc = ~crc[lane];
    }
#else
    for (struct packet *packet = packets; packet < packets + count; packet++) {
        uint32_t crc = ~0u;
        for (int i = 0; i < PAYLOAD; i++)
            crc = add_byte(crc, packet->payload[i]);
        packet->crc = ~crc;
    }
#endif
}

int main(void)
{
    struct packet *packets = pages(PACKETS * sizeof *packets);
    fill_remainders();
    uint32_t total = 0;
    for (int burst = 0; burst < 6000; burst++) {
        for (int i = 0; i < PACKETS; i++)
            packets[i].payload[burst % PAYLOAD] = burst * 31 + i;
        seal_packets(packets, PACKETS);
        total += packets[burst % PACKETS].crc;
    }
    printf("%u\n", total);
}
