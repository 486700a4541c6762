#include "run/block.h"

#include "run/database.h"

#define WIDEST_PACKED 57 // so that a code lies within 8 bytes, wherever it begins
#define MOST_FIELDS 16
#define FIRST_FIELD_COLUMN 2 // after the id and the count

// With room to read or write a whole word at the last code.
typedef uint8_t code_buffer[(BLOCK_ROWS + 1) * sizeof(uint64_t)];

void block_init(struct block *block, const struct schema_table *table)
{
    *block = (struct block){ table, -1, .rows = xcalloc(BLOCK_ROWS, table->row_size) };
}

void block_deinit(struct block *block)
{
    free(take(&block->rows));
}

int64_t block_value(const struct schema_field *field, const void *row)
{
    const void *value = (const char *)row + field->offset;
    switch (field->type) {
    case FIELD_BOOL:
        return *(const bool *)value;
    case FIELD_INT32:
        return *(const int32_t *)value;
    case FIELD_NUMBER:
    case FIELD_REFERENCE:
        return *(const uint32_t *)value ? *(const uint32_t *)value : RUN_UNKNOWN;
    default:
        return *(const int64_t *)value;
    }
}

// Gives the width of the codes.
static unsigned choose_base(const int64_t *values, size_t count, int64_t *base)
{
    int64_t least = INT64_MAX;
    int64_t most = RUN_UNKNOWN;
    bool is_constant = true;
    for (size_t i = 0; i < count; i++) {
        least = values[i] == RUN_UNKNOWN ? least : MIN(least, values[i]);
        most = MAX(most, values[i]);
        is_constant &= values[i] == values[0];
    }
    *base = most;
    if (is_constant)
        return 0;
    unsigned width = 64 - (unsigned)__builtin_clzll((uint64_t)most - (uint64_t)least + 1);
    *base = width > WIDEST_PACKED ? RUN_UNKNOWN : least - 1;
    return width > WIDEST_PACKED ? 64 : width;
}

static uint64_t word_at(const uint8_t *codes, size_t bit)
{
    uint64_t word;
    memcpy(&word, codes + bit / 8, sizeof word);
    return word;
}

static void put_code(uint8_t *codes, size_t bit, uint64_t code)
{
    uint64_t word = word_at(codes, bit) | code << bit % 8;
    memcpy(codes + bit / 8, &word, sizeof word);
}

static void bind_column(const int64_t *values, size_t count, sqlite3_stmt *insert, int parameter)
{
    int64_t base;
    unsigned width = choose_base(values, count, &base);
    if (width || base != RUN_UNKNOWN)
        sqlite3_bind_int64(insert, parameter, base);
    if (!width)
        return;
    code_buffer codes = { 0 };
    for (size_t i = 0; i < count; i++) {
        if (width == 64)
            put_code(codes, i * width, (uint64_t)values[i]);
        else if (values[i] != RUN_UNKNOWN)
            put_code(codes, i * width, (uint64_t)values[i] - (uint64_t)base);
    }
    sqlite3_bind_blob(insert, parameter + 1, codes, (int)width * BLOCK_ROWS / 8, SQLITE_TRANSIENT);
}

void block_bind(const struct block *block, sqlite3_stmt *insert)
{
    sqlite3_clear_bindings(insert);
    sqlite3_bind_int64(insert, 1, block->number);
    sqlite3_bind_int64(insert, 2, (int64_t)block->count);
    for (size_t field = 0; field < block->table->field_count; field++) {
        int64_t values[BLOCK_ROWS];
        for (size_t i = 0; i < block->count; i++)
            values[i] = block_value(&block->table->fields[field], block_row(block, i));
        bind_column(values, block->count, insert, 1 + FIRST_FIELD_COLUMN + 2 * (int)field);
    }
}

static void unpack_codes(const void *stored, size_t size, int64_t base, int64_t *values)
{
    size_t width = size * 8 / BLOCK_ROWS;
    if (width == 64) {
        memcpy(values, stored, size);
        return;
    }
    code_buffer codes;
    memset(mempcpy(codes, stored, size), 0, sizeof(uint64_t));
    uint64_t mask = ((uint64_t)1 << width) - 1;
    for (size_t i = 0, bit = 0; i < BLOCK_ROWS; i++, bit += width) {
        uint64_t code = word_at(codes, bit) >> bit % 8 & mask;
        uint64_t is_known = -(uint64_t)(code != 0); // a branch would often be mispredicted
        values[i] =
            (int64_t)((((uint64_t)base + code) & is_known) | ((uint64_t)RUN_UNKNOWN & ~is_known));
    }
}

// Returns whether the two columns are a base and its codes.
static bool unpack_column(sqlite3_value **columns, int64_t *values)
{
    int type = sqlite3_value_type(columns[0]);
    int64_t base = type == SQLITE_INTEGER ? sqlite3_value_int64(columns[0]) : RUN_UNKNOWN;
    if (sqlite3_value_type(columns[1]) == SQLITE_NULL) {
        for (size_t i = 0; i < BLOCK_ROWS; i++)
            values[i] = base;
        return type == SQLITE_INTEGER || type == SQLITE_NULL;
    }
    const void *codes = sqlite3_value_blob(columns[1]);
    size_t size = (size_t)sqlite3_value_bytes(columns[1]);
    size_t width = size * 8 / BLOCK_ROWS;
    if (type != SQLITE_INTEGER || !size || size % (BLOCK_ROWS / 8) ||
        (width > WIDEST_PACKED && width != 64))
        return false;
    unpack_codes(codes, size, base, values);
    return true;
}

// Returns whether they all fit. RUN_UNKNOWN is cut to 0, which is what stands for NULL.
static bool store_numbers(const int64_t *values, size_t count, bool is_required, char *field,
                          size_t stride)
{
    bool fits = true;
    for (size_t i = 0; i < count; i++, field += stride) {
        *(uint32_t *)field = (uint32_t)values[i];
        fits &=
            ((uint64_t)values[i] - 1 < UINT32_MAX) | (!is_required & (values[i] == RUN_UNKNOWN));
    }
    return fits;
}

static bool store_column(struct block *block, const struct schema_field *field,
                         const int64_t *values)
{
    char *at = block->rows + field->offset;
    size_t stride = block->table->row_size;
    size_t count = block->count;
    switch (field->type) {
    case FIELD_BOOL:
        for (size_t i = 0; i < count; i++)
            *(bool *)(at + i * stride) = values[i] & 1;
        return true;
    case FIELD_INT32:
        for (size_t i = 0; i < count; i++)
            *(int32_t *)(at + i * stride) = (int32_t)values[i];
        return true;
    case FIELD_ADDRESS:
        for (size_t i = 0; i < count; i++)
            *(int64_t *)(at + i * stride) = values[i] == RUN_UNKNOWN ? 0 : values[i];
        return true;
    case FIELD_INT64:
        for (size_t i = 0; i < count; i++)
            *(int64_t *)(at + i * stride) = values[i];
        return true;
    default:
        return store_numbers(values, count, field->is_required, at, stride);
    }
}

struct error *block_unpack(struct block *block, sqlite3_value **columns)
{
    const struct schema_table *table = block->table;
    int64_t count = sqlite3_value_int64(columns[1]);
    if (count < 1 || count > BLOCK_ROWS)
        return error_new("a block of %s has an impossible count", table->name);
    block->number = sqlite3_value_int64(columns[0]);
    block->count = (size_t)count;
    for (size_t i = 0; i < table->field_count; i++) {
        int64_t values[BLOCK_ROWS];
        if (!unpack_column(&columns[FIRST_FIELD_COLUMN + 2 * i], values) ||
            !store_column(block, &table->fields[i], values))
            return error_new("%s.%s holds an impossible value", table->name, table->fields[i].name);
    }
    return NULL;
}

struct error *block_load(struct block *block, sqlite3_stmt *select, int64_t number)
{
    block->number = number;
    block->count = 0;
    sqlite3_bind_int64(select, 1, number);
    int code = sqlite3_step(select);
    struct error *error = NULL;
    if (code == SQLITE_ROW) {
        sqlite3_value *columns[FIRST_FIELD_COLUMN + 2 * MOST_FIELDS];
        for (int i = 0; i < (int)ARRAY_SIZE(columns); i++)
            columns[i] = i < sqlite3_column_count(select) ? sqlite3_column_value(select, i) : NULL;
        error = block_unpack(block, columns);
    } else if (code != SQLITE_DONE) {
        error = database_error(sqlite3_db_handle(select));
    }
    sqlite3_reset(select);
    return error;
}

bool blocks_are_in(sqlite3 *database)
{
    return database_has_table(database, "sample_block");
}
