#include "run/basis.h"

#include "base/text.h"

const char *basis_name(enum basis basis)
{
    static const char *const names[] = {
        [BASIS_MEASURED] = "measured",
        [BASIS_SIMULATED] = "simulated",
        [BASIS_WINDOWED] = "simulated in windows",
        [BASIS_MODELLED] = "modelled",
        [BASIS_TRIED] = "tried",
        [BASIS_BOUND] = "bound",
        [BASIS_UNKNOWN] = "unknown",
    };
    return names[basis];
}

enum basis basis_named(const char *name)
{
    stored_basis_foreach (basis) {
        if (text_equal(basis_name(basis), name))
            return basis;
    }
    return BASIS_NONE;
}
