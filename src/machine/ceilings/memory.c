#include "machine/ceilings/memory.h"

#include "base/file.h"
#include "base/text.h"

static uint64_t free_in_machine(void)
{
    static const char label[] = "MemAvailable:";
    AUTO(strbuf_deinit) struct strbuf text = { 0 };
    const char *line = NULL;
    if (succeeded(file_read("/proc/meminfo", MIB, &text)))
        line = strstr(strbuf_text(&text), label);
    if (line)
        return strtoull(line + strlen(label), NULL, 10) * KIB;
    return (uint64_t)MAX(sysconf(_SC_AVPHYS_PAGES), 0) * (uint64_t)getpagesize();
}

static bool read_figure(const char *root, const char *group, const char *name, long *bytes)
{
    AUTO_FREE char *path = xasprintf("%s%s/%s", root, group, name);
    return file_read_integer(path, bytes);
}

// The least room in a group and in those above it. Cuts `group` short.
static uint64_t free_in_group(const char *root, char *group, const char *limit_name,
                              const char *usage_name)
{
    uint64_t room = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        long limit, usage;
        if (read_figure(root, group, limit_name, &limit) &&
            read_figure(root, group, usage_name, &usage))
            room = MIN(room, (uint64_t)MAX(limit - usage, 0));
    }
    return room;
}

static uint64_t free_by_membership(const char *line)
{
    AUTO_FREE char *copy = xstrdup(line);
    if (text_starts_with(copy, "0::"))
        return free_in_group("/sys/fs/cgroup", copy + 3, "memory.max", "memory.current");
    char *controller = strstr(copy, ":memory:");
    if (!controller)
        return UINT64_MAX;
    return free_in_group("/sys/fs/cgroup/memory", controller + strlen(":memory:"),
                         "memory.limit_in_bytes", "memory.usage_in_bytes");
}

uint64_t spare_memory(void)
{
    uint64_t room = free_in_machine();
    AUTO(strbuf_deinit) struct strbuf memberships = { 0 };
    AUTO_VEC struct string_vec lines = { 0 };
    if (succeeded(file_read("/proc/self/cgroup", MIB, &memberships)))
        text_split_lines(&memberships, &lines);
    vec_foreach (line, &lines) {
        uint64_t in_group = free_by_membership(*line);
        room = MIN(room, in_group);
    }
    return room / 2;
}
