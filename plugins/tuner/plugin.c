// An NCCL tuner plugin that follows the table in NCCL_TUNER_CONFIG_FILE, and otherwise leaves NCCL's choice alone.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "interface.h"
#include "table.h"

#define EXPORTED __attribute__((visibility("default")))
#define NAME "ncclrun"

struct communicator {
	int nodes, ranks;
};

struct operation {
	struct communicator on;
	int collective, pipelined, registered;
	size_t bytes;
};

// The file is read once in a process: ranks that read it at different times could disagree, and then hang.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool loaded;
static struct table table;
static struct tuner_query last;

static void warn(logger log, const char *path, const char *problem) {
#define IGNORED "TUNER/" NAME ": ignoring the table %s, so NCCL's defaults apply: %s"
	const char *level = getenv("NCCL_DEBUG");
	if (log && level && *level && strcasecmp(level, "VERSION"))
		log(LOG_WARN, ~0ul, __FILE__, __LINE__, IGNORED, path, problem);
	else
		fprintf(stderr, IGNORED "\n", path, problem);
}

static void load(logger log) {
	const char *path = getenv("NCCL_TUNER_CONFIG_FILE");
	char problem[TUNER_PROBLEM_BYTES];
	pthread_mutex_lock(&lock);
	if (!loaded && path && *path) {
		if (!read_table(path, &table, problem))
			warn(log, path, problem);
		else if (log)
			log(LOG_INFO, LOG_INIT | LOG_TUNING, __FILE__, __LINE__, "TUNER/" NAME ": %zu rows from %s", table.count, path);
	}
	loaded = true;
	pthread_mutex_unlock(&lock);
}

static bool fits(int wanted, int actual) { return wanted == ANY || wanted == actual; }

static bool matches(const struct row *row, const struct operation *op) {
	return row->collective == op->collective && row->min_bytes <= op->bytes && op->bytes <= row->max_bytes &&
	       fits(row->nodes, op->on.nodes) && fits(row->ranks, op->on.ranks) && fits(row->pipelined, op->pipelined) &&
	       fits(row->registered, op->registered);
}

static uint32_t bit(int algorithm, int protocol) { return 1u << (algorithm * PROTOCOLS + protocol); }

// NCCL lowers a channel count to what the communicator has, except where the network does the reducing.
static bool clamps_channels(int algorithm, int nodes) {
	return algorithm != COLLNET_DIRECT && algorithm != COLLNET_CHAIN && (algorithm != NVLS || nodes == 1);
}

// Finds the first row that matches and names an offered pair.
static bool find(const struct operation *op, uint32_t offered, int cheapest, struct row *found) {
	bool applied = false;
	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < table.count && !applied; i++) {
		const struct row *row = &table.rows[i];
		applied = matches(row, op) && offered & bit(row->algorithm, row->protocol);
		if (applied) *found = *row;
	}
	last = (struct tuner_query){last.asked + 1, offered, cheapest, applied, op->on.nodes, op->on.ranks};
	pthread_mutex_unlock(&lock);
	return applied;
}

static int choose(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                  int protocols, int registered, int *channels) {
	uint32_t offered = 0;
	int cheapest = -1;
	float least = 0;
	for (int a = 0; a < algorithms && a < ALGORITHMS; a++)
		for (int p = 0; p < protocols && p < PROTOCOLS; p++) {
			float cost = costs[a * protocols + p];
			if (!(cost >= 0)) continue;
			offered |= bit(a, p);
			if (cheapest < 0 || cost < least) cheapest = a * PROTOCOLS + p, least = cost;
		}
	struct operation op = {*(struct communicator *)context, collective, pipelined, registered, bytes};
	struct row row;
	if (!find(&op, offered, cheapest, &row)) return SUCCESS;
	costs[row.algorithm * protocols + row.protocol] = 0;
	if (row.channels && clamps_channels(row.algorithm, op.on.nodes)) *channels = row.channels;
	return SUCCESS;
}

// Before 2.24 NCCL does not say whether buffers are registered. Most are not.
enum { UNREGISTERED = 0 };

static int choose_v3(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                     int protocols, int *channels) {
	return choose(context, collective, bytes, pipelined, costs, algorithms, protocols, UNREGISTERED, channels);
}

// Before 2.22 NCCL obeys blindly, without saying what it has ruled out. Only what is safe everywhere is forced.
static int choose_v2(void *context, int collective, size_t bytes, int collnet, int nvls, int pipelined, int *algorithm,
                     int *protocol, int *channels) {
	(void)collnet, (void)nvls;
	uint32_t safe = bit(RING, SIMPLE) | (collective == ALL_REDUCE ? bit(TREE, SIMPLE) : 0);
	struct operation op = {*(struct communicator *)context, collective, pipelined, UNREGISTERED, bytes};
	struct row row;
	if (!find(&op, safe, -1, &row)) return SUCCESS;
	*algorithm = row.algorithm, *protocol = row.protocol;
	if (row.channels) *channels = row.channels;
	return SUCCESS;
}

// The first interface does not say which communicator asks, so only rows for any match, and 2.19 does not clamp channels.
static int choose_v1(int collective, size_t bytes, int collnet, int nvls, int pipelined, int *algorithm, int *protocol,
                     int *channels) {
	(void)channels;
	int unused;
	return choose_v2(&(struct communicator){ANY, ANY}, collective, bytes, collnet, nvls, pipelined, algorithm,
	                 protocol, &unused);
}

static int init(size_t ranks, size_t nodes, logger log, void **context) {
	struct communicator *communicator = malloc(sizeof *communicator);
	if (!communicator) return SYSTEM_ERROR;
	*communicator = (struct communicator){(int)nodes, (int)ranks};
	*context = communicator;
	load(log);
	return SUCCESS;
}

static int init_v1(size_t ranks, size_t nodes, logger log) {
	(void)ranks, (void)nodes;
	load(log);
	return SUCCESS;
}

static int init_v5(void **context, uint64_t id, size_t ranks, size_t nodes, logger log, void *domains, void *constants) {
	(void)id, (void)domains, (void)constants;
	return init(ranks, nodes, log, context);
}

static int finish(void *context) {
	free(context);
	return SUCCESS;
}

static int finish_v1(void) { return SUCCESS; }

static int use_table(const char *text, size_t length, char problem[TUNER_PROBLEM_BYTES]) {
	struct table parsed;
	if (!parse_table(text, length, &parsed, problem)) return 0;
	pthread_mutex_lock(&lock);
	free(table.rows);
	table = parsed, loaded = true;
	pthread_mutex_unlock(&lock);
	return 1;
}

static void last_query(struct tuner_query *query) {
	pthread_mutex_lock(&lock);
	*query = last;
	pthread_mutex_unlock(&lock);
}

EXPORTED const struct tuner_v1 ncclTunerPlugin_v1 = {NAME, init_v1, choose_v1, finish_v1};
EXPORTED const struct tuner_v2 ncclTunerPlugin_v2 = {NAME, init, choose_v2, finish};
EXPORTED const struct tuner_v3 ncclTunerPlugin_v3 = {NAME, init, choose_v3, finish};
EXPORTED const struct tuner_v4 ncclTunerPlugin_v4 = {NAME, init, choose, finish};
EXPORTED const struct tuner_v5 ncclTunerPlugin_v5 = {NAME, init_v5, choose, finish};
EXPORTED const struct tuner_v6 ncclTunerPlugin_v6 = {{NAME, init_v5, choose, finish}, NULL};
EXPORTED const struct tuner_control ncclrunTunerControl_v1 = {use_table, last_query};
