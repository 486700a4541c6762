#include "pmu/vendor_names.h"

#include <errno.h>
#include <perfmon/pfmlib_perf_event.h>

struct error *vendor_name_encode(const char *name, struct vendor_code *code)
{
    struct perf_event_attr attr = { .size = sizeof attr };
    pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof request };
    int outcome = pfm_initialize();
    if (outcome == PFM_SUCCESS)
        outcome = pfm_get_os_event_encoding(name, PFM_PLM3, PFM_OS_PERF_EVENT, &request);
    if (outcome != PFM_SUCCESS) {
        struct error *error = error_new("libpfm4 says: %s", pfm_strerror(outcome));
        error->errnum = outcome == PFM_ERR_NOTFOUND ? ENOENT : 0;
        return error;
    }
    *code = (struct vendor_code){ attr.type, attr.config, attr.config1, attr.config2 };
    return NULL;
}
