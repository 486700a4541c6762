// A table for people: figures first, with their shares, then the keys, cut to fit the terminal.
#pragma once

#include "analyze/table.h"
#include "base/strbuf.h"
#include "present/terminal.h"

void table_write_text(const struct table *table, const struct terminal *terminal);

// Says how the table's figures were come by, and how many rows are not shown.
void table_write_footer(const struct table *table, const struct terminal *terminal);

// Appends a value as its column shows it, without its share. One that is not known is "-".
void table_format_value(const struct column *column, struct value value, struct strbuf *text);
