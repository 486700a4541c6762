#include "run/identity.h"

void identity_index_deinit(struct identity_index *index)
{
    strset_deinit(&index->identities);
    vec_deinit(&index->ids);
    strbuf_deinit(&index->scratch);
}

// Seven bits at a time, so that it holds no NUL.
static void spell_number(struct strbuf *spelling, uint64_t number)
{
    vec_reserve(spelling, spelling->count + 2 * sizeof number);
    for (; number; number >>= 7)
        spelling->items[spelling->count++] = (char)(number | 0x80);
    spelling->items[spelling->count++] = ',';
}

static void spell_field(struct strbuf *spelling, const struct schema_field *field, const void *row)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)row + field->offset, MIN(schema_field_size(field), sizeof bits));
    if (field->type == FIELD_TEXT && bits) {
        const char *text = (const char *)bits;
        spell_number(spelling, strlen(text) + 1);
        strbuf_puts(spelling, text);
    } else {
        spell_number(spelling, bits);
    }
}

uint32_t *identity_index_get(struct identity_index *index, const struct schema_table *table,
                             const void *row)
{
    index->scratch.count = 0;
    for (size_t i = 0; i < table->identity; i++)
        spell_field(&index->scratch, &table->fields[i], row);
    uint32_t number = strset_add(&index->identities, strbuf_text(&index->scratch), NULL);
    vec_resize(&index->ids, index->identities.strings.count);
    return &index->ids.items[number];
}
