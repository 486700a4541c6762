#include "binary/kernel.h"

#include <pthread.h>

#include "base/file.h"
#include "binary/ranges.h"

#define KALLSYMS_LIMIT (256 * MIB)

// Symbols further apart than this are in separate pieces of code, with unknown code between them.
#define FUNCTION_SIZE_LIMIT (256 * KIB)

struct entry {
    struct address_range range;
    const char *name;
    const char *module;
    bool is_code;
};

struct kernel_symbols {
    struct strbuf text; // cut up in place to make the names
    VEC(struct entry) entries;
};

static const char *parse_address(const char *text, uint64_t *address)
{
    for (*address = 0;; text++) {
        if (*text >= '0' && *text <= '9')
            *address = *address << 4 | (uint64_t)(*text - '0');
        else if (*text >= 'a' && *text <= 'f')
            *address = *address << 4 | (uint64_t)(*text - 'a' + 10);
        else
            return text;
    }
}

// A line reads "ADDRESS TYPE NAME", then a tab and "[MODULE]" if it is in one.
static bool parse_line(char *line, struct entry *entry)
{
    char *rest = line + (parse_address(line, &entry->range.start) - line);
    if (!entry->range.start || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
        return false;
    entry->is_code = strchr("tTwW", rest[1]);
    entry->name = rest + 3;
    char *tab = strchr(rest + 3, '\t');
    if (tab && tab[1] == '[') {
        *tab = '\0';
        *strchrnul(tab + 1, ']') = '\0';
        entry->module = tab + 2;
    }
    return true;
}

// Of the names for one address, the best sorts last, where a search finds it.
static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return COMPARE(a->range.start, b->range.start) ?: COMPARE(a->is_code, b->is_code) ?:
           COMPARE(strspn(b->name, "_"), strspn(a->name, "_")) ?: COMPARE(a->name, b->name);
}

static void set_ends(struct kernel_symbols *symbols)
{
    vec_foreach (entry, &symbols->entries) {
        uint64_t start = entry->range.start;
        bool is_last = entry == vec_last(&symbols->entries);
        if (!is_last && entry[1].range.start - start <= FUNCTION_SIZE_LIMIT)
            entry->range.end = entry[1].range.start;
        else
            entry->range.end = (start | (4 * KIB - 1)) + 1; // the page at least is its own
    }
}

struct error *kernel_symbols_load(const char *path, struct kernel_symbols **result)
{
    AUTO_PTR(kernel_symbols_destroy)
    struct kernel_symbols *symbols = new_object(struct kernel_symbols);
    TRY(file_read(path, KALLSYMS_LIMIT, &symbols->text));
    char *rest = (char *)strbuf_text(&symbols->text);
    while (rest && *rest) {
        struct entry entry = { 0 };
        if (parse_line(strsep(&rest, "\n"), &entry))
            vec_push(&symbols->entries, entry);
    }
    if (!symbols->entries.count) {
        return error_new("%s hides the kernel's addresses from this user. To name kernel "
                         "functions, set kernel.kptr_restrict to 0 and "
                         "kernel.perf_event_paranoid to 1 or less",
                         path);
    }
    vec_sort(&symbols->entries, compare_entries);
    set_ends(symbols);
    *result = take(&symbols);
    return NULL;
}

struct kernel_reading {
    const char *path;
    pthread_t thread;
    bool has_thread;
    struct kernel_symbols *symbols;
    struct error *error;
};

static void *read_symbols(void *context)
{
    struct kernel_reading *reading = context;
    reading->error = kernel_symbols_load(reading->path, &reading->symbols);
    return NULL;
}

struct kernel_reading *kernel_reading_begin(const char *path)
{
    struct kernel_reading *reading = new_object(struct kernel_reading);
    reading->path = path;
    reading->has_thread = pthread_create(&reading->thread, NULL, read_symbols, reading) == 0;
    return reading;
}

struct error *kernel_reading_end(struct kernel_reading *reading, struct kernel_symbols **result)
{
    AUTO_FREE struct kernel_reading *ended = reading;
    if (ended->has_thread)
        pthread_join(ended->thread, NULL);
    else
        read_symbols(ended);
    *result = ended->symbols;
    return ended->error;
}

void kernel_symbols_destroy(struct kernel_symbols *symbols)
{
    if (!symbols)
        return;
    vec_deinit(&symbols->entries);
    strbuf_deinit(&symbols->text);
    free(symbols);
}

bool kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
                         struct kernel_symbol *result)
{
    const struct entry *entry = ranges_find(&symbols->entries, address);
    if (!entry || !entry->is_code)
        return false;
    *result = (struct kernel_symbol){ entry->name, entry->module, entry->range };
    return true;
}
