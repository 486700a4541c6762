// `denormals`: a loop meets subnormal numbers, and runs faster when they are flushed to zero.
#include "analyze/advice/forecast.h"

static const char *advice_for(const struct compiler *compiler)
{
    if (compiler->is_fortran)
        return "Call ieee_set_underflow_mode(gradual=.false.) in each thread, or keep the values "
               "from fading so far. Results below about 1e-38 (1e-308 in double precision) become "
               "0.";
    return "Set the FTZ and DAZ bits in each thread, as _mm_setcsr(_mm_getcsr() | 0x8040) does, or "
           "keep the values from fading so far. Results below about 1e-38 (1e-308 in double "
           "precision) become 0.";
}

static bool examine(const struct modelled_loop *loop, struct evidence *evidence,
                    struct advice *advice)
{
    const struct run_variant *flushed = measured_variant(&loop->measured, WITH(FTZ));
    struct forecast forecast = forecast_of_variant(flushed);
    if (!forecast_is_worth_it(forecast))
        return false;
    struct finding *finding = modelled_loop_advise(loop, evidence, "denormals", forecast, advice);
    advice_explain(advice, finding,
                   "The loop works on subnormal numbers, which this processor handles slowly.");
    modelled_loop_quote(loop, flushed, advice, finding);
    finding->advice = advice_for(&loop->compiler);
    return true;
}

void advise_denormals(struct evidence *evidence, struct advice *advice)
{
    modelled_loops_visit(evidence, examine, advice);
}
