// usage: fuzz ROUNDS
// Gives the plugin damaged tables, and checks that it answers with nothing that could harm NCCL.
// It prints how many tables were accepted, how many were refused, and how many choices were forced.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"
#include "table.h"

extern const struct tuner_v5 ncclTunerPlugin_v5;
extern const struct tuner_control ncclrunTunerControl_v1;

static const char sound_table[] =
	"collective_type,min_bytes,max_bytes\r\n"
	"# note\n"
	"allreduce,0,65536,tree,ll128,2,-1,-1\n"
	"\"reduce\";0;18446744073709551615;pat;simple;64;2;8;1;0\n"
	"allgather\t0\t999\tnvls\tll\t8\t-1\t-1\n";

// These mean something to the parser, or to printf.
static const char *const pieces[] = {
	",", ";", "\"", "\t", "\r", "\n", "#", "-", "-1", "0", ".0", "9", "128", "%s%n",
	"4294967296", "99999999999999999999", "\xEF\xBB\xBF", "collnet_chain", ",,,,,,,,,,,",
};

// Replaces a few bytes, or at times the whole end, by a piece, a random byte or nothing. It returns the new length.
static size_t damage(char *text, size_t length) {
	size_t at = rand() % (length + 1);
	size_t removed = rand() % 4;
	if (removed > length - at || rand() % 16 == 0) removed = length - at;

	char byte = rand();
	const char *piece = &byte;
	size_t added = rand() % 2;
	if (rand() % 3) {
		piece = pieces[rand() % (sizeof pieces / sizeof *pieces)];
		added = strlen(piece);
	}

	memmove(text + at + added, text + at + removed, length - at - removed);
	memcpy(text + at, piece, added);
	return length + added - removed;
}

// Gives the plugin a damaged table, and returns whether it was accepted.
static bool use_damaged_table(void) {
	char text[1024];
	strcpy(text, sound_table);
	size_t length = strlen(text);
	for (int edits = 1 + rand() % 4; edits > 0; edits--) length = damage(text, length);

	// In a copy of the exact size, the sanitizer sees a read of one byte too far.
	char *exact = malloc(length);
	memcpy(exact, text, length);
	char problem[TUNER_PROBLEM_BYTES] = "";
	bool accepted = ncclrunTunerControl_v1.use_table(exact, length, problem);
	free(exact);

	bool has_problem = problem[0] != 0;
	assert(accepted != has_problem);
	return accepted;
}

static bool is_ruled_out(int mask, int pair) { return (mask >> (pair % 31)) & 1; }

// Asks about a random operation, with an array of costs of a random shape. It returns how many pairs were forced.
static int ask(void *context) {
	int algorithms = 1 + rand() % 9;
	int protocols = 1 + rand() % 4;
	int pairs = algorithms * protocols;
	int ruled_out = rand() & rand();
	float *costs = malloc(pairs * sizeof *costs);
	for (int pair = 0; pair < pairs; pair++) costs[pair] = is_ruled_out(ruled_out, pair) ? -1 : 5;

	int collective = rand() % 7;
	size_t bytes = rand() % 2000;
	int channels = 0;
	int status = ncclTunerPlugin_v5.choose(context, collective, bytes, 1, costs, algorithms, protocols, 0, &channels);
	assert(status == SUCCESS);

	int forced = 0;
	for (int pair = 0; pair < pairs; pair++) {
		if (is_ruled_out(ruled_out, pair)) assert(costs[pair] == -1);
		if (costs[pair] == 0) forced++;
	}
	assert(forced <= 1);
	assert(channels >= 0);
	assert(channels <= (forced ? MAX_CHANNELS : 0));

	free(costs);
	return forced;
}

int main(int argc, char **argv) {
	assert(argc == 2);
	void *context;
	int status = ncclTunerPlugin_v5.init(&context, 0, 8, 2, NULL, NULL, NULL);
	assert(status == SUCCESS);

	int rounds = atoi(argv[1]);
	int accepted = 0;
	int forced = 0;
	for (int round = 0; round < rounds; round++) {
		if (!use_damaged_table()) continue;
		accepted++;
		for (int i = 0; i < 8; i++) forced += ask(context);
	}

	printf("%d %d %d\n", accepted, rounds - accepted, forced);
	return ncclTunerPlugin_v5.finish(context);
}
