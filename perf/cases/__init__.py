"""One file per group of cases. `cases(bench)` only describes them: inputs are made when one runs."""
