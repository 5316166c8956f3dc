"""One file per group of cases. `cases(bench)` only describes them: inputs are made on use."""
