// usage: ask_tuner LIBRARY COLLECTIVE BYTES NODES RANKS
// Loads a tuner plugin and asks it about one operation, as NCCL 2.28 does. It prints the algorithm, the protocol and
// the number of channels that the plugin chose, with -1 for each that it left to NCCL.
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALGORITHMS = 7, PROTOCOLS = 3, NEWEST_INTERFACE = 6 };

struct tuner_v5 {
	const char *name;
	int (*init)(void **context, uint64_t id, size_t ranks, size_t nodes, void *log, void *domains, void *constants);
	int (*choose)(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
	              int protocols, int registered, int *channels);
	int (*finish)(void *context);
};

static void require(int holds, const char *problem) {
	if (holds) return;
	fprintf(stderr, "ask_tuner: %s\n", problem);
	exit(1);
}

int main(int count, char **words) {
	require(count == 6, "give five arguments");
	void *library = dlopen(words[1], RTLD_NOW);
	require(library != NULL, dlerror());
	for (int version = 1; version <= NEWEST_INTERFACE; version++) {
		char name[32];
		snprintf(name, sizeof name, "ncclTunerPlugin_v%d", version);
		void *symbol = dlsym(library, name);
		require(symbol != NULL, dlerror());
	}
	const struct tuner_v5 *tuner = dlsym(library, "ncclTunerPlugin_v5");

	float costs[ALGORITHMS * PROTOCOLS];
	for (int pair = 0; pair < ALGORITHMS * PROTOCOLS; pair++) costs[pair] = 10;
	void *context;
	int channels = -1;
	int status = tuner->init(&context, 1, atoi(words[5]), atoi(words[4]), NULL, NULL, NULL);
	require(status == 0, "init failed");
	status = tuner->choose(context, atoi(words[2]), atoll(words[3]), 1, costs, ALGORITHMS, PROTOCOLS, 0, &channels);
	require(status == 0, "choosing failed");

	int algorithm = -1, protocol = -1;
	for (int pair = 0; pair < ALGORITHMS * PROTOCOLS; pair++) {
		if (costs[pair] >= 10) continue;
		algorithm = pair / PROTOCOLS;
		protocol = pair % PROTOCOLS;
	}
	printf("%d %d %d\n", algorithm, protocol, channels);
	return tuner->finish(context);
}
