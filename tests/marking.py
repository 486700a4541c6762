"""Builds the programs that have markers."""

from harness import BUILD

# Functions that are alike must stay apart, under their own names.
MARKERS = ("-fno-ipa-icf", "-fno-ipa-cp", f"-I{BUILD}/include", f"-L{BUILD}/lib",
           "-lpayoff")
LIKWID = (f"-I{BUILD}/include/payoff/likwid", "-DLIKWID_PERFMON",
          f"-L{BUILD}/lib/payoff/likwid", "-llikwid")
