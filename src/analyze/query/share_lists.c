#include "analyze/query/share_lists.h"

void share_lists_deinit(struct share_lists *lists)
{
    vec_deinit(&lists->shares);
    vec_deinit(&lists->firsts);
    vec_deinit(&lists->amounts);
    hash_index_deinit(&lists->index);
}

static uint32_t intern_amounts(struct share_lists *lists, const int64_t *amounts)
{
    size_t size = lists->amounts.width * sizeof *amounts;
    struct hash_keys keys = { lists->amounts.items, size, size };
    uint32_t row = hash_index_find(&lists->index, keys, amounts);
    if (row != HASH_ABSENT)
        return row;
    sums_add(&lists->amounts, lists->index.count, amounts);
    hash_index_add(&lists->index, hash_bytes(amounts, size));
    return lists->index.count - 1;
}

void share_lists_add(void *context, const struct tally_share *shares, size_t count)
{
    struct share_lists *lists = context;
    for (const struct tally_share *share = shares; share < shares + count; share++) {
        if (share->cell.outer >= lists->firsts.count)
            vec_resize(&lists->firsts, (size_t)share->cell.outer + 1);
        uint32_t *first = &lists->firsts.items[share->cell.outer];
        vec_push(&lists->shares,
                 (struct listed_share){ share->cell.stack, intern_amounts(lists, share->amounts),
                                        *first });
        *first = (uint32_t)lists->shares.count;
    }
}

void share_lists_visit(const struct share_lists *lists, uint32_t outer, share_visitor *visit,
                       void *context)
{
    for (uint32_t next = lists->firsts.items[outer]; next;) {
        struct tally_share batch[TALLY_BATCH];
        size_t count = 0;
        for (; next && count < TALLY_BATCH; count++) {
            struct listed_share share = lists->shares.items[next - 1];
            batch[count] =
                (struct tally_share){ { share.stack, outer },
                                      &lists->amounts.items[share.amounts * lists->amounts.width] };
            next = share.next;
        }
        visit(context, batch, count);
    }
}
