// usage: fuzz ROUNDS
// Gives the plugin damaged tables, and checks that it answers with nothing that could harm NCCL.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"
#include "table.h"

extern const struct tuner_v5 ncclTunerPlugin_v5;
extern const struct tuner_control ncclrunTunerControl_v1;

static const char seed[] = "collective_type,min_bytes,max_bytes\r\n# note\nallreduce,0,65536,tree,ll128,2,-1,-1\n"
                           "\"reduce\";0;18446744073709551615;pat;simple;64;2;8;1;0\nallgather\t0\t999\tnvls\tll\t8\t-1\t-1\n";
static const char *const pieces[] = {",", ";", "\"", "\t", "\r", "\n", "#", "-", "-1", "0", ".0", "9", "128", "%s%n",
                                     "4294967296", "99999999999999999999", "\xEF\xBB\xBF", "collnet_chain", ",,,,,,,,,,,"};

static size_t damage(char *text, size_t length) {
	size_t at = rand() % (length + 1), cut = rand() % 4;
	char byte[] = {rand(), 0};
	const char *piece = rand() % 3 ? pieces[rand() % (sizeof pieces / sizeof *pieces)] : byte;
	size_t added = piece == byte ? rand() % 2 : strlen(piece);
	if (cut > length - at || rand() % 16 == 0) cut = length - at;
	memmove(text + at + added, text + at + cut, length - at - cut);
	memcpy(text + at, piece, added);
	return length + added - cut;
}

static int ask(void *context) {
	int algorithms = 1 + rand() % 9, protocols = 1 + rand() % 4, ruled_out = rand() & rand(), channels = 0, forced = 0;
	float *costs = malloc(algorithms * protocols * sizeof *costs);
	for (int pair = 0; pair < algorithms * protocols; pair++) costs[pair] = ruled_out >> pair % 31 & 1 ? -1 : 5;
	assert(!ncclTunerPlugin_v5.choose(context, rand() % 7, rand() % 2000, 1, costs, algorithms, protocols, 0, &channels));
	for (int pair = 0; pair < algorithms * protocols; pair++) {
		assert(!(ruled_out >> pair % 31 & 1) || costs[pair] == -1);
		forced += costs[pair] == 0;
	}
	assert(forced <= 1 && channels >= 0 && channels <= forced * MAX_CHANNELS);
	free(costs);
	return forced;
}

int main(int count, char **words) {
	void *context;
	assert(count == 2 && !ncclTunerPlugin_v5.init(&context, 0, 8, 2, NULL, NULL, NULL));
	int accepted = 0, refused = 0, forced = 0;
	for (int round = atoi(words[1]); round > 0; round--) {
		char text[1024], problem[TUNER_PROBLEM_BYTES] = "";
		size_t length = strlen(strcpy(text, seed));
		for (int edits = 1 + rand() % 4; edits > 0; edits--) length = damage(text, length);
		char *exact = memcpy(malloc(length), text, length); // so that reading one byte too far shows
		int good = ncclrunTunerControl_v1.use_table(exact, length, problem);
		free(exact);
		assert(good == !*problem);
		accepted += good, refused += !good;
		for (int i = 0; good && i < 8; i++) forced += ask(context);
	}
	printf("%d %d %d\n", accepted, refused, forced);
	return ncclTunerPlugin_v5.finish(context);
}
