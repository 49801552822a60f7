// Fills and checks host memory with the sequences of sequence.h.
#include "sequence.h"

// pattern_fill writes the recipe's run to dst.
void pattern_fill(const Recipe *restrict r, char *restrict dst);

// pattern_check counts the elements of src that differ from the recipe's run.
Tally pattern_check(const Recipe *r, const char *src);
