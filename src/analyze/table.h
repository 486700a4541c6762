// The result of a query: typed columns and rows of values. Every renderer starts from one.
// A zeroed table is empty and ready to use.
#pragma once

#include "base/strset.h"
#include "run/rows.h"

enum value_type {
    VALUE_NONE, // not known, which is never shown as 0
    VALUE_INTEGER,
    VALUE_REAL,
    VALUE_TEXT,
};

// Has no padding, so that values with interned text can be compared as bytes.
struct value {
    uint64_t type;
    union {
        int64_t integer;
        double real;
        const char *text;
    };
};

enum column_kind {
    COLUMN_PLAIN,
    COLUMN_PATH, // or anything else whose end matters most
    COLUMN_FUNCTION,
    COLUMN_ADDRESS,
    COLUMN_COUNT,
    COLUMN_SECONDS,
    COLUMN_NUMBER,
    COLUMN_CHANGE, // a fraction by which something grew
    COLUMN_DEPTH,  // of the row in a tree; the column after it is the one to indent
};

struct column {
    const char *name;
    enum column_kind kind;
    enum basis basis;    // of a figure
    struct value total;  // over all rows, those left out too
    double whole;        // what a share of this figure is a share of; 0 if it has none
    bool is_brief;       // people see its share alone if it is a time, and a blank for 0
    bool is_detail;      // for scripts; people can do without it
    bool is_optional;    // people see it only if some row has a value in it
    bool is_rigid;       // text that is of no use once cut, such as a date
    const char *heading; // what people see in place of its name; static, or NULL
};

struct table {
    VEC(struct column) columns;
    VEC(struct value) cells;
    size_t row_count;
    size_t omitted_rows;
    bool omits_branches;   // of a tree, whose own rows were not counted
    bool is_verbatim;      // people must see every value whole, however narrow the terminal
    struct strset remarks; // sentences for people, to follow the rows
    struct strset strings;
};

static inline struct value value_integer(int64_t integer)
{
    return (struct value){ VALUE_INTEGER, .integer = integer };
}

// For a column of a run file.
static inline struct value value_if_known(int64_t integer)
{
    return integer == RUN_UNKNOWN ? (struct value){ 0 } : value_integer(integer);
}

// Line 0 is not known.
static inline struct value value_line(uint32_t line)
{
    return line ? value_integer(line) : (struct value){ 0 };
}

struct value value_real(double real);      // none if it is not finite
struct value value_text(const char *text); // none if it is NULL; borrows it

// 0 for none and for text.
double value_number(struct value value);

// None, then numbers, then text.
int value_compare(struct value a, struct value b);

void table_deinit(struct table *table);

// All columns come before the first row. The table copies their strings.
void table_add_column(struct table *table, struct column column);

// Adds a row of values that are all none.
struct value *table_add_row(struct table *table);

// The value, with any text now the table's own.
struct value table_keep(struct table *table, struct value value);

static inline struct value *table_row(const struct table *table, size_t row)
{
    return &table->cells.items[row * table->columns.count];
}

// The position of the column with this name, or -1.
int table_find_column(const struct table *table, const char *name);

bool column_is_figure(const struct column *column);

// By this column, in the order that ranking.h describes.
void table_sort(struct table *table, size_t column);

// Keeps the rows at these positions, in this order, and counts the others as omitted.
void table_select(struct table *table, const struct u32_vec *rows);

// Keeps the first rows. With 0, it keeps all.
void table_limit(struct table *table, size_t limit);
