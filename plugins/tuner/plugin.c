// An NCCL tuner plugin that follows the table in NCCL_TUNER_CONFIG_FILE, and otherwise leaves NCCL's choice alone.
// It exports every version of the interface, and NCCL takes the newest that it knows.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "interface.h"
#include "other.h"
#include "table.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define NAME "ncclrun"

// The context that NCCL keeps for the plugin with each communicator.
struct communicator {
	int nodes;
	int ranks;
	struct other_context other;
};

// What NCCL asks about.
struct operation {
	struct communicator communicator;
	int collective;
	size_t bytes;
	int pipelined;  // how many operations run together in its group
	int registered; // whether its buffers are registered
};

// The pairs of an algorithm and a protocol that may be chosen for an operation. control.h says how they are numbered.
struct offer {
	uint32_t pairs; // a bit for each
	int cheapest;   // the one that NCCL would take, or NO_PAIR
};

enum { NO_PAIR = -1 };

// Before 2.24, NCCL does not say whether buffers are registered. Most are not.
enum { UNREGISTERED = 0 };

// The lock guards the three variables below it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool loaded;
static struct table table;
static struct tuner_query latest_query;

static atomic_bool follows_other;

// Reports a bad table in NCCL's log if that is on, and otherwise on standard error, so that it is always seen.
static void warn(logger log, const char *path, const char *problem) {
#define IGNORED "TUNER/" NAME ": ignoring the table %s, so NCCL's defaults apply: %s"
	const char *level = getenv("NCCL_DEBUG");
	bool logs_warnings = log && level && *level && strcasecmp(level, "VERSION") != 0;
	if (logs_warnings)
		log(LOG_WARN, ~0ul, __FILE__, __LINE__, IGNORED, path, problem);
	else
		fprintf(stderr, IGNORED "\n", path, problem);
}

// Reads the table, once in a process. If it were read for each communicator, ranks that read it at different times
// could disagree, and then hang.
static void load_table(logger log) {
	const char *path = getenv("NCCL_TUNER_CONFIG_FILE");

	pthread_mutex_lock(&lock);
	if (!loaded && path && *path) {
		char problem[TUNER_PROBLEM_BYTES];
		if (!read_table(path, &table, problem))
			warn(log, path, problem);
		else if (log)
			log(LOG_INFO, LOG_INIT | LOG_TUNING, __FILE__, __LINE__, "TUNER/" NAME ": %zu rows from %s",
			    table.count, path);
	}
	loaded = true;
	pthread_mutex_unlock(&lock);
}

static bool fits(int wanted, int actual) { return wanted == ANY || wanted == actual; }

static bool matches(const struct row *row, const struct operation *op) {
	bool size_fits = row->min_bytes <= op->bytes && op->bytes <= row->max_bytes;
	bool shape_fits = fits(row->nodes, op->communicator.nodes) && fits(row->ranks, op->communicator.ranks);
	bool use_fits = fits(row->pipelined, op->pipelined) && fits(row->registered, op->registered);
	return row->collective == op->collective && size_fits && shape_fits && use_fits;
}

static int pair_number(int algorithm, int protocol) { return algorithm * PROTOCOLS + protocol; }

static uint32_t pair_bit(int algorithm, int protocol) { return 1u << pair_number(algorithm, protocol); }

// Finds the first row that matches an operation and names an offered pair. It also keeps the query for last_query.
static bool find_row(const struct operation *op, struct offer offer, struct row *found) {
	bool applied = false;

	pthread_mutex_lock(&lock);
	for (size_t i = 0; i < table.count; i++) {
		const struct row *row = &table.rows[i];
		if (matches(row, op) && (offer.pairs & pair_bit(row->algorithm, row->protocol))) {
			*found = *row;
			applied = true;
			break;
		}
	}
	latest_query = (struct tuner_query){
		.asked = latest_query.asked + 1,
		.offered = offer.pairs,
		.cheapest = offer.cheapest,
		.applied = applied,
		.nodes = op->communicator.nodes,
		.ranks = op->communicator.ranks,
	};
	pthread_mutex_unlock(&lock);

	return applied;
}

// Reads NCCL's array of costs, which may have more or fewer algorithms and protocols than this plugin knows.
static struct offer read_offer(const float *costs, int algorithms, int protocols) {
	struct offer offer = {.pairs = 0, .cheapest = NO_PAIR};
	float least_cost = 0;

	for (int algorithm = 0; algorithm < algorithms && algorithm < ALGORITHMS; algorithm++) {
		for (int protocol = 0; protocol < protocols && protocol < PROTOCOLS; protocol++) {
			float cost = costs[algorithm * protocols + protocol];
			bool allowed = cost >= 0; // This is false for NaN too.
			if (!allowed) continue;

			offer.pairs |= pair_bit(algorithm, protocol);
			if (offer.cheapest == NO_PAIR || cost < least_cost) {
				offer.cheapest = pair_number(algorithm, protocol);
				least_cost = cost;
			}
		}
	}
	return offer;
}

// NCCL lowers a count of channels to what the communicator has, except where the network does the reducing.
// There, too large a count would be used as it is, so none is passed on.
static bool nccl_clamps_channels(int algorithm, int nodes) {
	return algorithm != COLLNET_DIRECT && algorithm != COLLNET_CHAIN && (algorithm != NVLS || nodes == 1);
}

// Makes NCCL take the table's pair, by giving it a cost of 0.
static int choose(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                  int protocols, int registered, int *channels) {
	struct operation op = {
		.communicator = *(struct communicator *)context,
		.collective = collective,
		.bytes = bytes,
		.pipelined = pipelined,
		.registered = registered,
	};
	struct row row;
	bool has_row = find_row(&op, read_offer(costs, algorithms, protocols), &row);
	const struct other_context *other = &op.communicator.other;
	if (other->started && follows_other)
		return ask_other(other, collective, bytes, pipelined, costs, algorithms, protocols, registered, channels);
	if (!has_row) return SUCCESS;

	costs[row.algorithm * protocols + row.protocol] = 0;
	if (row.channels && nccl_clamps_channels(row.algorithm, op.communicator.nodes)) *channels = row.channels;
	return SUCCESS;
}

static int choose_v3(void *context, int collective, size_t bytes, int pipelined, float *costs, int algorithms,
                     int protocols, int *channels) {
	return choose(context, collective, bytes, pipelined, costs, algorithms, protocols, UNREGISTERED, channels);
}

// Before 2.22, NCCL does not say what it has ruled out, and runs whatever it is told. So only the pairs that work
// everywhere are forced.
static int choose_v2(void *context, int collective, size_t bytes, UNUSED int collnet, UNUSED int nvls, int pipelined,
                     int *algorithm, int *protocol, int *channels) {
	struct offer safe = {.pairs = pair_bit(RING, SIMPLE), .cheapest = NO_PAIR};
	if (collective == ALL_REDUCE) safe.pairs |= pair_bit(TREE, SIMPLE);

	struct operation op = {
		.communicator = *(struct communicator *)context,
		.collective = collective,
		.bytes = bytes,
		.pipelined = pipelined,
		.registered = UNREGISTERED,
	};
	struct row row;
	if (!find_row(&op, safe, &row)) return SUCCESS;

	*algorithm = row.algorithm;
	*protocol = row.protocol;
	if (row.channels) *channels = row.channels;
	return SUCCESS;
}

// The first interface does not say which communicator asks, so only the rows for any shape match. The count of
// channels is not passed on, because 2.19 does not clamp it.
static int choose_v1(int collective, size_t bytes, int collnet, int nvls, int pipelined, int *algorithm, int *protocol,
                     UNUSED int *channels) {
	struct communicator unknown = {.nodes = ANY, .ranks = ANY};
	int ignored_channels;
	return choose_v2(&unknown, collective, bytes, collnet, nvls, pipelined, algorithm, protocol, &ignored_channels);
}

static int choose_chunk_size(void *context, int collective, size_t bytes, int algorithm, int protocol, int channels,
                             size_t *chunk_size) {
	const struct other_context *other = &((struct communicator *)context)->other;
	if (!other->started || !follows_other) return SUCCESS;
	return ask_other_chunk_size(other, collective, bytes, algorithm, protocol, channels, chunk_size);
}

static int start_communicator(struct start start, void **context) {
	struct communicator *communicator = malloc(sizeof *communicator);
	if (!communicator) return SYSTEM_ERROR;
	*communicator = (struct communicator){.nodes = (int)start.nodes, .ranks = (int)start.ranks};
	*context = communicator;

	start_other(&communicator->other, start);
	load_table(start.log);
	return SUCCESS;
}

static int init(size_t ranks, size_t nodes, logger log, void **context) {
	return start_communicator((struct start){.ranks = ranks, .nodes = nodes, .log = log}, context);
}

static int init_v1(UNUSED size_t ranks, UNUSED size_t nodes, logger log) {
	load_table(log);
	return SUCCESS;
}

static int init_v5(void **context, uint64_t id, size_t ranks, size_t nodes, logger log, void *domains,
                   void *constants) {
	struct start start = {
		.id = id, .ranks = ranks, .nodes = nodes, .log = log, .domains = domains, .constants = constants,
	};
	return start_communicator(start, context);
}

static int finish(void *context) {
	if (context) finish_other(&((struct communicator *)context)->other);
	free(context);
	return SUCCESS;
}

static int finish_v1(void) { return SUCCESS; }

// The next four are the functions of control.h.

EXPORTED extern struct tuner_v6 ncclTunerPlugin_v6;

static void adopt(const void *tuner, int version) {
	set_other(tuner, version);
	ncclTunerPlugin_v6.choose_chunk_size = other_sets_chunk_size() ? choose_chunk_size : NULL;
}

static void follow(int follows) { follows_other = follows; }

static int use_table(const char *text, size_t length, char problem[TUNER_PROBLEM_BYTES]) {
	struct table parsed;
	if (!parse_table(text, length, &parsed, problem)) return 0;

	pthread_mutex_lock(&lock);
	free(table.rows);
	table = parsed;
	loaded = true;
	pthread_mutex_unlock(&lock);
	return 1;
}

static void last_query(struct tuner_query *query) {
	pthread_mutex_lock(&lock);
	*query = latest_query;
	pthread_mutex_unlock(&lock);
}

EXPORTED const struct tuner_v1 ncclTunerPlugin_v1 = {
	.name = NAME, .init = init_v1, .choose = choose_v1, .finish = finish_v1,
};
EXPORTED const struct tuner_v2 ncclTunerPlugin_v2 = {.name = NAME, .init = init, .choose = choose_v2, .finish = finish};
EXPORTED const struct tuner_v3 ncclTunerPlugin_v3 = {.name = NAME, .init = init, .choose = choose_v3, .finish = finish};
EXPORTED const struct tuner_v4 ncclTunerPlugin_v4 = {.name = NAME, .init = init, .choose = choose, .finish = finish};
EXPORTED const struct tuner_v5 ncclTunerPlugin_v5 = {.name = NAME, .init = init_v5, .choose = choose, .finish = finish};
EXPORTED struct tuner_v6 ncclTunerPlugin_v6 = {
	.base = {.name = NAME, .init = init_v5, .choose = choose, .finish = finish},
	.choose_chunk_size = NULL,
};
EXPORTED const struct tuner_control ncclrunTunerControl_v1 = {.use_table = use_table, .last_query = last_query};
EXPORTED const struct tuner_comparison ncclrunTunerComparison_v1 = {.adopt = adopt, .follow = follow};
