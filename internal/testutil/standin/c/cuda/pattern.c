// Does on the host what the kernels of package ongpu do, from the same definition of the sequences.
#include "pattern.h"

#include "sequence.h"

static const Symbol fillKernel = {.name = "fill", .isKernel = true, .count = 3, .values = {sizeof(Recipe), 8, 8}};
static const Symbol checkKernel = {
    .name = "check", .isKernel = true, .count = 5, .values = {sizeof(Recipe), 8, 8, 8, 8}};

const Symbol *patternKernel(const char *name) {
  if (strcmp(name, fillKernel.name) == 0) return &fillKernel;
  return strcmp(name, checkKernel.name) == 0 ? &checkKernel : NULL;
}

// A Pattern is a launch of check or, with no tally, of fill.
typedef struct {
  Work work;
  Recipe recipe;
  char *data;
  Tally *tally;
  uint32_t *alarm;
} Pattern;

static void runPattern(Work *work) {
  const Pattern *p = (Pattern *)work;
  const Recipe *recipe = &p->recipe;
  Lookup tables = {recipe->tables.onTurn, recipe->tables.offTurn};
  for (uint64_t start = 0; start < recipe->length; start += recipe->piece) {
    Cursor cursor = seek(recipe, start / recipe->piece, 0, 1);
    uint64_t end = start + pieceLength(recipe, start);
    for (uint64_t at = start; at < end; at += VECTOR) {
      size_t bytes = end - at < VECTOR ? end - at : VECTOR;
      Vector want = next(recipe, tables, &cursor), got = {0, 0};
      if (p->tally) {
        memcpy(&got, p->data + at, bytes);
        tallyWrong(recipe, p->tally, got, want, at, bytes);
      } else {
        memcpy(p->data + at, &want, bytes);
      }
    }
  }
  if (p->tally && p->tally->count) *p->alarm = 1;
}

int submitPattern(const Symbol *kernel, void **arguments, Stream *stream) {
  if (kernel != &fillKernel && kernel != &checkKernel) return 0;
  Pattern pattern = {WORK(Pattern, runPattern), .recipe = *(Recipe *)arguments[0], .data = *(char **)arguments[2]};
  if (kernel == &checkKernel) {
    pattern.tally = *(Tally **)arguments[3];
    pattern.alarm = *(uint32_t **)arguments[4];
  }
  TRY(checkHandle(memoryAt(pattern.data, pattern.recipe.length), "memory"));
  submit(stream, &pattern.work);
  return 0;
}
