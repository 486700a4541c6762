// Makes the parts of a page side by side: see page_add_parts().
#include <stdatomic.h>

#include "base/alloc.h"
#include "base/memory_file.h"
#include "base/progress.h"
#include "base/thread.h"
#include "present/page/page.h"

struct result {
    struct memory_file text;
    struct error *error;
};

struct queue {
    const struct page_part *parts;
    struct result *results;
    size_t count;
    atomic_size_t next;
};

static struct error *make(const struct page_part *part, struct memory_file *text)
{
    TRY(memory_file_open(text));
    return memory_file_close(text, part->add(part->context, text->stream));
}

static void *work(void *context)
{
    struct queue *queue = context;
    for (size_t i; (i = atomic_fetch_add(&queue->next, 1)) < queue->count;)
        queue->results[i].error = make(&queue->parts[i], &queue->results[i].text);
    return NULL;
}

static void *help(void *queue)
{
    progress_mute_thread();
    return work(queue);
}

// One helper is enough: each part of a long run takes memory of its own.
struct error *page_add_parts(const struct page_part *parts, size_t count, FILE *page)
{
    AUTO_FREE struct result *results = new_array(struct result, count);
    struct queue queue = { parts, results, count, .next = 0 };
    pthread_t helper;
    bool has_helper = thread_start(&helper, NULL, help, &queue) == 0;
    work(&queue);
    if (has_helper)
        pthread_join(helper, NULL);

    struct error *error = NULL;
    for (struct result *result = results; result < results + count; result++) {
        if (!result->error)
            fwrite(result->text.bytes, 1, result->text.size, page);
        else if (error)
            error_destroy(result->error);
        else
            error = result->error;
        memory_file_deinit(&result->text);
    }
    return error;
}
