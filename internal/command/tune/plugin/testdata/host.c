// usage: host VERSION [COLLECTIVE BYTES NODES RANKS PIPELINED REGISTERED RULED_OUT]...
// Asks the plugin as NCCL does, and prints "ALGORITHM PROTOCOL CHANNELS" for each operation: "-1 -1 0" if nothing
// was changed. RULED_OUT has a bit for each pair.
#include <assert.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "interface.h"

extern const struct tuner_v1 ncclTunerPlugin_v1;
extern const struct tuner_v2 ncclTunerPlugin_v2;
extern const struct tuner_v3 ncclTunerPlugin_v3;
extern const struct tuner_v4 ncclTunerPlugin_v4;
extern const struct tuner_v5 ncclTunerPlugin_v5;
extern const struct tuner_v6 ncclTunerPlugin_v6;

static void log_warning(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {
	if (level != LOG_WARN) return;
	va_list arguments;
	va_start(arguments, format);
	fputs("NCCL WARN ", stderr);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
}

enum { WORDS_PER_QUERY = 7 };

// One operation, and the plugin's answer for it.
struct query {
	int collective, nodes, ranks, pipelined, registered, ruled_out;
	size_t bytes;

	int algorithms; // how many NCCL has in this version
	float *costs;
	int algorithm, protocol, channels;
};

// Exits if a call of the plugin fails.
#define CHECK(call)                                \
	do {                                           \
		if ((call) != SUCCESS) {                   \
			fprintf(stderr, "%s failed\n", #call); \
			exit(1);                               \
		}                                          \
	} while (0)

static void ask_v1(const struct tuner_v1 *tuner, struct query *q) {
	CHECK(tuner->init(q->ranks, q->nodes, log_warning));
	CHECK(tuner->choose(q->collective, q->bytes, 1, 1, q->pipelined, &q->algorithm, &q->protocol, &q->channels));
	CHECK(tuner->finish());
}

static void ask_v2(const struct tuner_v2 *tuner, struct query *q) {
	void *context;
	CHECK(tuner->init(q->ranks, q->nodes, log_warning, &context));
	CHECK(tuner->choose(context, q->collective, q->bytes, 1, 1, q->pipelined, &q->algorithm, &q->protocol,
	                    &q->channels));
	CHECK(tuner->finish(context));
}

static void ask_v3(const struct tuner_v3 *tuner, struct query *q) {
	void *context;
	CHECK(tuner->init(q->ranks, q->nodes, log_warning, &context));
	CHECK(tuner->choose(context, q->collective, q->bytes, q->pipelined, q->costs, q->algorithms, PROTOCOLS,
	                    &q->channels));
	CHECK(tuner->finish(context));
}

static void ask_v4(const struct tuner_v4 *tuner, struct query *q) {
	void *context;
	CHECK(tuner->init(q->ranks, q->nodes, log_warning, &context));
	CHECK(tuner->choose(context, q->collective, q->bytes, q->pipelined, q->costs, q->algorithms, PROTOCOLS,
	                    q->registered, &q->channels));
	CHECK(tuner->finish(context));
}

static void ask_v5(const struct tuner_v5 *tuner, struct query *q) {
	void *context;
	CHECK(tuner->init(&context, 7, q->ranks, q->nodes, log_warning, NULL, NULL));
	CHECK(tuner->choose(context, q->collective, q->bytes, q->pipelined, q->costs, q->algorithms, PROTOCOLS,
	                    q->registered, &q->channels));
	CHECK(tuner->finish(context));
}

static float first_cost(const struct query *q, int pair) { return (q->ruled_out >> pair) & 1 ? -1 : 10 + pair; }

// Takes the answer from the costs, of which the plugin may change only one, and only to 0.
static void read_costs(struct query *q) {
	for (int pair = 0; pair < q->algorithms * PROTOCOLS; pair++) {
		if (q->costs[pair] == first_cost(q, pair)) continue;
		assert(q->costs[pair] == 0);
		assert(q->algorithm == -1);
		q->algorithm = pair / PROTOCOLS;
		q->protocol = pair % PROTOCOLS;
	}
}

static void ask(int version, char **words) {
	struct query q = {
		.collective = atoi(words[0]),
		.bytes = strtoull(words[1], NULL, 10),
		.nodes = atoi(words[2]),
		.ranks = atoi(words[3]),
		.pipelined = atoi(words[4]),
		.registered = atoi(words[5]),
		.ruled_out = atoi(words[6]),
		.algorithms = version == 3 ? PAT : ALGORITHMS,
		.algorithm = -1,
		.protocol = -1,
	};
	q.costs = malloc(q.algorithms * PROTOCOLS * sizeof *q.costs);
	for (int pair = 0; pair < q.algorithms * PROTOCOLS; pair++) q.costs[pair] = first_cost(&q, pair);

	switch (version) {
	case 1: ask_v1(&ncclTunerPlugin_v1, &q); break;
	case 2: ask_v2(&ncclTunerPlugin_v2, &q); break;
	case 3: ask_v3(&ncclTunerPlugin_v3, &q); break;
	case 4: ask_v4(&ncclTunerPlugin_v4, &q); break;
	case 5: ask_v5(&ncclTunerPlugin_v5, &q); break;
	default: ask_v5(&ncclTunerPlugin_v6.base, &q);
	}

	read_costs(&q);
	free(q.costs);
	printf("%d %d %d\n", q.algorithm, q.protocol, q.channels);
}

int main(int argc, char **argv) {
	for (int at = 2; at + WORDS_PER_QUERY <= argc; at += WORDS_PER_QUERY) ask(atoi(argv[1]), argv + at);
	return 0;
}
