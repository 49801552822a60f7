// Asks the plugin as NCCL does, with another tuner adopted in each version of the interface. It fails an assertion
// unless that tuner chooses while it is followed, and the table otherwise.
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "control.h"
#include "interface.h"

extern struct tuner_v6 ncclTunerPlugin_v6;
extern const struct tuner_control ncclrunTunerControl_v1;
extern const struct tuner_comparison ncclrunTunerComparison_v1;

enum { RANKS = 16, NODES = 2, ITS_PAIR = TREE * PROTOCOLS + LL128, ITS_CHANNELS = 5, ITS_CHUNK = 4096 };
enum { TABLES_PAIR = RING * PROTOCOLS + SIMPLE };

// The sanitizer reports a context that is never finished.
static int init(size_t ranks, size_t nodes, logger log, void **context) {
	assert(ranks == RANKS && nodes == NODES);
	*context = strdup("its context");
	return SUCCESS;
}

static int init_v5(void **context, uint64_t id, size_t ranks, size_t nodes, logger log, void *domains,
                   void *constants) {
	assert(id == 7);
	return init(ranks, nodes, log, context);
}

static int refuse(size_t ranks, size_t nodes, logger log, void **context) { return SYSTEM_ERROR; }

static int finish(void *context) {
	free(context);
	return SUCCESS;
}

static int choose_v2(void *context, int collective, size_t bytes, int collnet, int nvls, int pipelined, int *algorithm,
                     int *protocol, int *channels) {
	*algorithm = TREE;
	*protocol = LL128;
	*channels = ITS_CHANNELS;
	return SUCCESS;
}

static int choose_v3(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                     int protocols, int *channels) {
	assert(strcmp(context, "its context") == 0);
	costs[ITS_PAIR] = 0;
	*channels = ITS_CHANNELS;
	return SUCCESS;
}

static int choose(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                  int protocols, int registered, int *channels) {
	return choose_v3(context, collective, bytes, pipelined, costs, algorithms, protocols, channels);
}

static int choose_chunk_size(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels,
                             size_t *chunk_size) {
	*chunk_size = ITS_CHUNK;
	return SUCCESS;
}

static void expect(void *context, int want_pair, int want_channels, size_t want_chunk) {
	float costs[ALGORITHMS * PROTOCOLS];
	for (int pair = 0; pair < ALGORITHMS * PROTOCOLS; pair++) costs[pair] = 10;
	int channels = 0;
	ncclTunerPlugin_v6.base.choose(context, ALL_REDUCE, 1000, 1, costs, ALGORITHMS, PROTOCOLS, 0, &channels);
	for (int pair = 0; pair < ALGORITHMS * PROTOCOLS; pair++) assert((costs[pair] == 0) == (pair == want_pair));
	assert(channels == want_channels);

	size_t chunk = 0;
	if (ncclTunerPlugin_v6.choose_chunk_size)
		ncclTunerPlugin_v6.choose_chunk_size(context, ALL_REDUCE, 1000, TREE, LL128, 1, &chunk);
	assert(chunk == want_chunk);
}

static void *start_with(const void *tuner, int version) {
	void *context;
	ncclrunTunerComparison_v1.adopt(tuner, version);
	ncclTunerPlugin_v6.base.init(&context, 7, RANKS, NODES, NULL, NULL, NULL);
	ncclrunTunerComparison_v1.follow(1);
	return context;
}

int main(void) {
	const char table[] = "allreduce,8,1000,ring,simple,4,-1,-1\n";
	char problem[TUNER_PROBLEM_BYTES];
	if (!ncclrunTunerControl_v1.use_table(table, strlen(table), problem)) return 1;

	const void *others[] = {
		[2] = &(struct tuner_v2){"other", init, choose_v2, finish},
		[3] = &(struct tuner_v3){"other", init, choose_v3, finish},
		[4] = &(struct tuner_v4){"other", init, choose, finish},
		[5] = &(struct tuner_v5){"other", init_v5, choose, finish},
		[6] = &(struct tuner_v6){{"other", init_v5, choose, finish}, choose_chunk_size},
	};
	for (int version = 2; version <= 6; version++) {
		void *context = start_with(others[version], version);
		expect(context, ITS_PAIR, ITS_CHANNELS, version == 6 ? ITS_CHUNK : 0);
		ncclrunTunerComparison_v1.follow(0);
		expect(context, TABLES_PAIR, 4, 0);
		ncclTunerPlugin_v6.base.finish(context);
	}

	// A tuner that cannot start is never asked.
	void *context = start_with(&(struct tuner_v4){"other", refuse, choose, finish}, 4);
	expect(context, TABLES_PAIR, 4, 0);
	return ncclTunerPlugin_v6.base.finish(context);
}
