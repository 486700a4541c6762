// Each function stalls on one field of one object, and its name says which.
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#ifdef __clang__
#define KERNEL __attribute__((noinline))
#else
#define KERNEL __attribute__((noipa))
#endif

// An atomic add stalls on any machine, even in the first-level cache.
#define HAMMER(place)                \
    for (int i = 0; i < 100000; i++) \
    atomic_fetch_add(&(place), i)

#define FOR_A_WHILE(call)                                             \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 12; clock() < end;) \
    call

enum {
    COUNT = 4096,
    NODES = 300000
};

struct item {
    char flag;
    atomic_long left;
    char name[40];
    struct {
        atomic_int x;
        atomic_int y;
    } at;
    atomic_long right;
};

struct shelf {
    long count;
    struct item *items;
};

struct node {
    long weight;
    struct node *next;
    atomic_long visits;
};

static struct item table[COUNT];
static __thread struct item mine;

KERNEL static void global_left(void *items)
{
    HAMMER(((struct item *)items)[i % COUNT].left);
}

KERNEL static void stack_right(struct item *item)
{
    HAMMER(item->right);
}

KERNEL static void thread_left(void)
{
    HAMMER(mine.left);
}

KERNEL static void first_y(struct shelf *shelf)
{
    HAMMER(shelf->items[i % COUNT].at.y);
}

KERNEL static void second_right(struct item *items)
{
    for (struct item *item = items; item < items + COUNT; item++)
        atomic_fetch_add(&item->right, 1);
}

KERNEL static void mapping_x(struct item *items)
{
    HAMMER(items[i % COUNT].at.x);
}

KERNEL static void nodes_visits(struct node *node)
{
    for (; node; node = node->next)
        atomic_fetch_add(&node->visits, 1);
}

KERNEL static void chase_next(struct node *node)
{
    for (int i = 0; i < 100000; i++)
        node = node->next;
    node->weight++;
}

KERNEL static void *checked_alloc(size_t size)
{
    void *block = calloc(1, size);
    if (!block)
        abort();
    return block;
}

// The second block has the address that the first had.
static void use_blocks(void)
{
    struct shelf shelf = { COUNT, checked_alloc(sizeof table) }; // the first block
    FOR_A_WHILE(first_y(&shelf));
    free(shelf.items);
    struct item *second = checked_alloc(sizeof table); // the second block
    FOR_A_WHILE(second_right(second));
    free(second);
}

static void use_nodes(void)
{
    struct node *head = NULL;
    for (int i = 0; i < NODES; i++) {
        struct node *node = checked_alloc(sizeof *node); // the nodes
        node->next = head;
        head = node;
    }
    FOR_A_WHILE(nodes_visits(head));
    FOR_A_WHILE(chase_next(head));
}

int main(void)
{
    struct item local = { 0 };
    struct item *mapped =
        mmap(NULL, sizeof table, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FOR_A_WHILE(mapping_x(mapped));
    FOR_A_WHILE(global_left(table));
    FOR_A_WHILE(stack_right(&local));
    FOR_A_WHILE(thread_left());
    use_blocks();
    use_nodes();
    return 0;
}
